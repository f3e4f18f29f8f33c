//! A spreadsheet's dates, times of day and durations, all of which it stores as counts of days.

use calamine::{ExcelDateTime, ExcelDateTimeType};

use crate::table::format_date;

/// What the cells of one column have been so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub numbers: usize,
    durations: usize,
    times: usize,
    dates: usize,
}

impl Tally {
    pub fn add(&mut self, serial: &ExcelDateTime) {
        match serial.as_f64() {
            _ if serial.is_duration() => self.durations += 1,
            0.0..1.0 => self.times += 1,
            // Either hours past midnight, or a day before March 1900, which spreadsheets disagree about.
            1.0..60.0 => {}
            _ => self.dates += 1,
        }
    }

    pub fn holds_durations(&self) -> bool {
        self.durations > self.numbers + self.dates
    }

    /// A cell of this column as text, or `None` if it is a number of days.
    pub fn spell(&self, serial: &ExcelDateTime) -> Option<String> {
        let days = serial.as_f64();
        if serial.is_duration() || self.holds_durations() {
            return None;
        }
        Some(match (days, serial.to_ymd_hms_milli()) {
            (0.0..60.0, _) if self.times > self.dates => {
                let milli = (days * 86_400e3).round() as u64;
                let (hour, minute, second) = (milli / 3_600_000, milli / 60_000 % 60, milli / 1000 % 60);
                format!("{hour:02}:{minute:02}:{second:02}.{:03}", milli % 1000)
            }
            // The library's calendar starts at day 1. Day 0 is 1899-12-30, or 1904-01-01 in the other system.
            (..1.0, _) => {
                let from_1904 = *serial == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
                format_date(days - if from_1904 { 24_107.0 } else { 25_569.0 })
            }
            (_, (year, month, day, 0, 0, 0, 0)) => format!("{year:04}-{month:02}-{day:02}"),
            (_, (year, month, day, hour, minute, second, milli)) => {
                format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
        })
    }
}
