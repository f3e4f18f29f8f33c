//! Plain numbers, parsed where they lie. Most of the time that a CSV file takes is spent here.

/// The number at the start of `bytes` and its length, unless it is a code whose digits a number would lose.
/// `mark` is the decimal mark.
#[inline(always)]
pub(super) fn leading_number(bytes: &[u8], mark: u8) -> Option<(f64, usize)> {
    if let Some(start) = bytes.first_chunk()
        && let Some(found) = short_number(start, mark)
    {
        return Some(found);
    }
    if mark == b'.' { any_number(bytes) } else { None }
}

#[inline(always)]
fn any_number(bytes: &[u8]) -> Option<(f64, usize)> {
    let (number, length): (f64, _) = fast_float2::parse_partial(bytes).ok()?;
    let is_code = matches!(bytes, [b'0', b'0'..=b'9', ..])
        || (number.abs() >= 1e15 && bytes[1..length].iter().all(u8::is_ascii_digit));
    (number.is_finite() && !is_code).then_some((number, length))
}

/// A number of up to 8 characters with no exponent. They are handled all at once in a word, so that no branch
/// depends on the length, and the length is found first, so that the processor can start on the next number.
///
/// The digits and the power of ten are both exact, so their quotient is correctly rounded (Clinger 1990).
#[inline(always)]
fn short_number(bytes: &[u8; 9], mark: u8) -> Option<(f64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    const POWERS: [f64; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

    // The top bit of each byte that is outside `low..=b'9'`, exact as far as the first such byte.
    let outside = |word: u64, low: u8| {
        (word.wrapping_sub(EACH * u64::from(low)) | word.wrapping_add(EACH * (0x7f - 0x39)) | word)
            & (EACH * 0x80)
    };
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    // Only `,`, `-`, `.` and `/` lie between the marks and the digits.
    let length = outside(word, mark.min(b'-')).trailing_zeros() as usize / 8;
    if length == 0 || matches!(bytes[length], b'-'..=b'9' | b'e' | b'E') {
        return None;
    }

    // Moved to the end of the word, with zeros before it and in place of its sign.
    let negative = u64::from(bytes[0] == b'-');
    let padding = 64 - 8 * length as u32;
    let text = (word + negative * u64::from(b'0' - b'-')) << padding | (EACH * 0x30) & !(u64::MAX << padding);
    // What is before the first byte that is no digit moves up over it.
    let at_mark = outside(text, b'0').trailing_zeros() & !7;
    let has_mark = at_mark < 64;
    let through_mark = if has_mark { u64::MAX >> (56 - at_mark) } else { 0 };
    let digits = (text << 8 | 0x30) & through_mark | text & !through_mark;
    let is_number = (outside(digits, b'0') == 0)
        & (!has_mark | (text.wrapping_shr(at_mark) as u8 == mark))
        & (length as u64 > negative + u64::from(has_mark))
        & !((bytes[0] == b'0') & bytes[1].is_ascii_digit());
    if !is_number {
        return None;
    }

    // Neighbours are joined into pairs, then fours, then all eight.
    let pairs = ((digits & (EACH * 0x0f)).wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    let value = (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32;
    let size = f64::from(value) / POWERS[7usize.saturating_sub(at_mark as usize / 8)];
    Some((f64::from_bits(size.to_bits() | negative << 63), length))
}
