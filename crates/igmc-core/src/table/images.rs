//! Images of one size.

use igmc_nn::Shape;

use crate::{Error, Result};

/// The values of some images, with channels varying fastest, then width, height and image.
#[derive(Clone, Debug, PartialEq)]
pub enum Pixels {
    /// From 0 to 255, as image files hold them.
    Bytes(Vec<u8>),
    /// On any scale.
    Floats(Vec<f32>),
}

impl Pixels {
    fn len(&self) -> usize {
        match self {
            Self::Bytes(values) => values.len(),
            Self::Floats(values) => values.len(),
        }
    }
}

/// Images of one size, with finite pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Images {
    shape: Shape,
    pixels: Pixels,
}

impl Images {
    /// Images of `shape`, one after another.
    pub fn new(shape: Shape, pixels: Pixels) -> Result<Self> {
        if shape.size() == 0 || !pixels.len().is_multiple_of(shape.size()) {
            let size = Self::describe(shape);
            return Err(Error::Data(format!("{} values do not make whole images of {size}", pixels.len())));
        }
        if let Pixels::Floats(values) = &pixels
            && let Some(at) = values.iter().position(|value| !value.is_finite())
        {
            let (image, value) = (at / shape.size() + 1, values[at]);
            return Err(Error::Data(format!("image {image} has a pixel of {value}; pixels must be finite")));
        }
        Ok(Self { shape, pixels })
    }

    /// A shape in words: `28×28 grey`.
    pub fn describe(shape: Shape) -> String {
        match shape.channels {
            1 => format!("{}×{} grey", shape.width, shape.height),
            3 => format!("{}×{} colour", shape.width, shape.height),
            channels => format!("{}×{} with {channels} channels", shape.width, shape.height),
        }
    }

    /// The shape of one image.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The values of every image.
    pub fn pixels(&self) -> &Pixels {
        &self.pixels
    }

    /// The number of images.
    pub fn rows(&self) -> usize {
        self.pixels.len() / self.shape.size()
    }

    /// The values of one image.
    pub fn image(&self, row: usize) -> Vec<f32> {
        let range = row * self.shape.size()..(row + 1) * self.shape.size();
        match &self.pixels {
            Pixels::Bytes(values) => values[range].iter().map(|&value| value.into()).collect(),
            Pixels::Floats(values) => values[range].to_vec(),
        }
    }

    /// The smallest and the largest value.
    pub fn range(&self) -> (f32, f32) {
        match &self.pixels {
            Pixels::Bytes(values) => {
                let (low, high) = values.iter().fold((255, 0), |(low, high), &v| (v.min(low), v.max(high)));
                (low.into(), high.into())
            }
            Pixels::Floats(values) => {
                values.iter().fold((f32::MAX, f32::MIN), |(low, high), &v| (v.min(low), v.max(high)))
            }
        }
    }

    /// A copy of the given images, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        use crate::data::select_rows;
        let pixels = match &self.pixels {
            Pixels::Bytes(values) => Pixels::Bytes(select_rows(values, self.shape.size(), rows)),
            Pixels::Floats(values) => Pixels::Floats(select_rows(values, self.shape.size(), rows)),
        };
        Self { shape: self.shape, pixels }
    }
}
