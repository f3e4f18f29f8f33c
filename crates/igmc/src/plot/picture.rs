//! Images, and maps of one number per pixel.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, RgbImage, imageops};

use super::Panel;
use super::canvas::{Canvas, MARGIN};
use crate::{Error, Result, Shape};

/// Larger images are averaged down to this side, which bounds the size of a figure or a report.
const LONGEST_SIDE: u32 = 64;
const POSITIVE: [f32; 3] = [0.0, 114.0, 178.0];
const NEGATIVE: [f32; 3] = [213.0, 94.0, 0.0];

/// A small colour image.
pub(crate) struct Raster(RgbImage);

impl Raster {
    fn new(shape: Shape, colour: impl Fn(usize) -> [f32; 3]) -> Self {
        let (width, height) = (shape.width as u32, shape.height as u32);
        let pixel =
            |x, y| colour(y as usize * shape.width + x as usize).map(|level| level.round() as u8).into();
        let image = RgbImage::from_fn(width, height, pixel);
        let shrink = width.max(height).div_ceil(LONGEST_SIDE);
        Self(imageops::thumbnail(&image, width.div_ceil(shrink), height.div_ceil(shrink)))
    }

    /// An image with channels last, stretched to the full range of brightness.
    pub fn of_image(shape: Shape, values: &[f32]) -> Self {
        let (low, high) =
            values.iter().fold((0.0, f32::MIN_POSITIVE), |(low, high), v| (v.min(low), v.max(high)));
        let channel = |index: usize| if shape.channels >= 3 { index } else { 0 };
        let level = |pixel: usize, index| {
            255.0 * (values[pixel * shape.channels + channel(index)] - low) / (high - low)
        };
        Self::new(shape, |pixel| [0, 1, 2].map(|index| level(pixel, index)))
    }

    /// One number per pixel: white at 0, fully blue at `limit` and fully orange at `-limit`.
    pub fn of_map(shape: Shape, values: &[f64], limit: f64) -> Self {
        Self::new(shape, |pixel| {
            let strength = (values[pixel].abs() / limit.max(f64::MIN_POSITIVE)).min(1.0) as f32;
            let full = if values[pixel] < 0.0 { NEGATIVE } else { POSITIVE };
            full.map(|level| 247.0 + strength * (level - 247.0))
        })
    }

    /// The image as an address that holds it.
    pub fn data_url(&self) -> Result<String> {
        let mut bytes = Cursor::new(Vec::new());
        self.0.write_to(&mut bytes, ImageFormat::Png).map_err(|cause| Error::External(cause.into()))?;
        Ok(format!("data:image/png;base64,{}", STANDARD.encode(bytes.into_inner())))
    }
}

/// An image under a title.
pub(crate) struct Picture {
    pub title: String,
    pub note: String,
    pub raster: Raster,
    /// The length to draw its longer side at.
    pub side: f64,
}

impl Panel for Picture {
    fn draw(&self, canvas: &mut Canvas) -> f64 {
        let (columns, rows) = self.raster.0.dimensions();
        let top = canvas.heading(&self.title, &self.note) + 4.0;
        let size = (self.side / f64::from(columns.max(rows))).floor().max(1.0);
        let colours: Vec<[u8; 3]> = self.raster.0.pixels().map(|pixel| pixel.0).collect();
        canvas.cells((MARGIN, top), size, columns as usize, &colours);
        top + size * f64::from(rows) + MARGIN
    }
}
