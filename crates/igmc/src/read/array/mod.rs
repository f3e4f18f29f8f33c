//! Arrays in the idx and npy formats: one or two dimensions are a table, and three or four are images.

mod values;

use std::cmp::Ordering;

use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TimeUnits, TypeChar};

use super::source::Source;
use super::{ReadOptions, limits};
use crate::table::{Data, Images, Pixels, Table};
use crate::{Error, Result, Shape, memory};

/// The bytes that are decoded at a time: whole values, and few enough to stay in cache.
const PART: usize = 1 << 18;

/// What a header says of the values that follow it.
struct Header {
    dimensions: Vec<usize>,
    kind: TypeChar,
    /// The bytes in one value.
    size: usize,
    big_endian: bool,
    fortran_order: bool,
    time_unit: Option<TimeUnits>,
}

/// An idx file: two zero bytes, a type, a count of dimensions, their sizes, and the values, all big-endian.
pub(super) fn idx(mut source: Source, options: &ReadOptions, wanted: Option<Shape>) -> Result<Data> {
    let start = source.up_to(4)?;
    let (kind, size) = match start[2] {
        0x08 => (TypeChar::Uint, 1),
        0x09 => (TypeChar::Int, 1),
        0x0b => (TypeChar::Int, 2),
        0x0c => (TypeChar::Int, 4),
        0x0d => (TypeChar::Float, 4),
        0x0e => (TypeChar::Float, 8),
        other => return Err(Error::Data(format!("{} has the unknown idx type {other:#04x}", source.name))),
    };
    let sizes = source.up_to(4 * u64::from(start[3]))?;
    let dimensions: Vec<_> =
        sizes.as_chunks().0.iter().map(|&size| u32::from_be_bytes(size) as usize).collect();
    if dimensions.len() < start[3].into() {
        return Err(Error::Data(format!(
            "{} is cut short inside its header; download it again",
            source.name
        )));
    }
    Header { dimensions, kind, size, big_endian: true, fortran_order: false, time_unit: None }
        .read(source, options, wanted)
}

/// A NumPy file.
pub(super) fn npy(mut source: Source, options: &ReadOptions, wanted: Option<Shape>) -> Result<Data> {
    let name = source.name.clone();
    let damaged =
        |cause: &dyn std::fmt::Display| Error::Data(format!("{name} has a damaged npy header ({cause})"));
    // From version 2 the header's length takes four bytes, and the parser would allocate whatever they say.
    if matches!(source.head(), [_, _, _, _, _, _, 2..=255, _, _, _, high, higher, ..] if (*high, *higher) != (0, 0))
    {
        return Err(damaged(&"it is over 64 kB"));
    }
    let header = NpyHeader::from_reader(&mut source).map_err(|cause| damaged(&cause))?;
    let DType::Plain(element) = header.dtype() else {
        return Err(Error::Data(format!(
            "{name} holds records; save a plain array, or a table as CSV or Parquet"
        )));
    };
    let size = match (element.type_char(), element.num_bytes()) {
        (TypeChar::Bool | TypeChar::Int | TypeChar::Uint, Some(size @ (1 | 2 | 4 | 8)))
        | (TypeChar::Float, Some(size @ (2 | 4 | 8)))
        | (TypeChar::DateTime | TypeChar::TimeDelta, Some(size @ 8))
        | (TypeChar::UnicodeStr | TypeChar::ByteStr, Some(size @ 1..)) => size,
        (TypeChar::Object, _) => {
            return Err(Error::Data(format!(
                "{name} holds pickled objects, which could run code; save it after .astype(float) or .astype(str)"
            )));
        }
        _ => {
            return Err(Error::Data(format!(
                "{name} holds values of type {element}; save numbers, times or text"
            )));
        }
    };
    let header = Header {
        dimensions: header.shape().iter().map(|&size| size as usize).collect(),
        kind: element.type_char(),
        size,
        big_endian: element.endianness() == Endianness::Big,
        fortran_order: header.order() == Order::Fortran,
        time_unit: element.time_units(),
    };
    header.read(source, options, wanted)
}

impl Header {
    fn holds_numbers(&self) -> bool {
        matches!(self.kind, TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float)
    }

    fn read(self, mut source: Source, options: &ReadOptions, wanted: Option<Shape>) -> Result<Data> {
        let name = source.name.clone();
        if !(1..=4).contains(&self.dimensions.len()) || self.dimensions[1..].contains(&0) {
            let shape = &self.dimensions;
            return Err(Error::Data(format!(
                "{name} has the shape {shape:?}; a table is rows × columns, and images are count × height × width"
            )));
        }
        let images = self.image_layout(wanted, options.transpose).filter(|_| self.holds_numbers());
        limits::check_rows(&name, self.dimensions[0])?;
        match images {
            Some((shape, _)) => limits::check_pixels(&name, shape.size() / shape.channels.min(4))?,
            None => limits::check_columns(&name, product(&self.dimensions[1..]))?,
        }
        let count = product(&self.dimensions);
        let keeps_bytes = images.is_some() && (self.kind, self.size) == (TypeChar::Uint, 1);
        let decoded_size = if keeps_bytes {
            1
        } else if images.is_some() {
            8
        } else {
            16
        };
        let length = count.saturating_mul(self.size);
        if !source.head_is_all() {
            memory::ensure(length.saturating_add(count.saturating_mul(decoded_size)), &name)?;
        }
        let misfit = |fault: &str| {
            let shape = &self.dimensions;
            Error::Data(format!("{name} {fault}: its header gives the shape {shape:?}; copy it again"))
        };
        if source.head_is_all() && length > source.head().len() {
            return Err(misfit("is cut short"));
        }
        let mut left = length;
        // The last part asks for a byte more than there should be.
        let mut next_part = |most: usize| {
            let wanted = most.min(left);
            left -= wanted;
            let bytes = source.up_to((wanted as u64).saturating_add(u64::from(left == 0)))?;
            match bytes.len().cmp(&wanted) {
                Ordering::Less => Err(misfit("is cut short")),
                Ordering::Greater => Err(misfit("goes on past its values")),
                Ordering::Equal => Ok(bytes),
            }
        };

        let origin = options.origin(&name);
        let Some((shape, axes)) = images else {
            let table = self.table(&mut next_part)?;
            return Ok(table.with_origin(crate::table::Origin { unnamed: true, ..origin }).into());
        };
        let bytes = next_part(length)?;
        let pixels = match keeps_bytes {
            true => Pixels::Bytes(self.arranged(bytes, &axes)?),
            false => {
                let mut values = Vec::with_capacity(count);
                for part in bytes.chunks(PART) {
                    values.extend(self.numbers(part).into_iter().map(|value| value as f32));
                }
                drop(bytes);
                Pixels::Floats(self.arranged(values, &axes)?)
            }
        };
        let images = Images::new(shape, pixels).map_err(|error| Error::Data(format!("{name}: {error}")))?;
        Ok(Data { table: Table::default().with_origin(origin), ..images.into() })
    }

    /// If the array holds images: their shape, and how to read it as count × height × width × channel.
    fn image_layout(&self, wanted: Option<Shape>, transpose: bool) -> Option<(Shape, Axes)> {
        let is_wanted = |height, width, channels| wanted == Some(Shape { height, width, channels });
        let (sizes, mut order) = match (&self.dimensions[..], wanted) {
            (&[height, width], _) if is_wanted(height, width, 1) => ([1, height, width, 1], [0, 1, 2, 3]),
            (&[count, size], Some(shape)) if size == shape.size() => {
                ([count, shape.height, shape.width, shape.channels], [0, 1, 2, 3])
            }
            (&[height, width, channels], _) if is_wanted(height, width, channels) => {
                ([1, height, width, channels], [0, 1, 2, 3])
            }
            (&[count, height, width], _) => ([count, height, width, 1], [0, 1, 2, 3]),
            (&[count, channels, height, width], _)
                if (channels <= 4 && width > 4)
                    || is_wanted(height, width, channels) && channels != width =>
            {
                ([count, channels, height, width], [0, 2, 3, 1])
            }
            (&[count, height, width, channels], _) => ([count, height, width, channels], [0, 1, 2, 3]),
            _ => return None,
        };
        if transpose {
            order.swap(1, 2);
        }
        let [_, height, width, channels] = order.map(|axis| sizes[axis]);
        Some((Shape { height, width, channels }, Axes { sizes, order }))
    }

    /// The values with their axes in the given order and the last varying fastest.
    fn arranged<T: Clone>(&self, values: Vec<T>, axes: &Axes) -> Result<Vec<T>> {
        if values.is_empty() || (!self.fortran_order && axes.order == [0, 1, 2, 3]) {
            return Ok(values);
        }
        let misshapen = |cause: ndarray::ShapeError| Error::Data(cause.to_string());
        let stored = ArrayD::from_shape_vec(IxDyn(&self.dimensions).set_f(self.fortran_order), values);
        let stored = stored.map_err(misshapen)?;
        let images = stored.to_shape(axes.sizes).map_err(misshapen)?.permuted_axes(axes.order);
        Ok(images.iter().cloned().collect())
    }
}

/// Four axes as they are stored, and which of them are the count, the height, the width and the channels.
#[derive(Clone, Copy)]
struct Axes {
    sizes: [usize; 4],
    order: [usize; 4],
}

fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size))
}
