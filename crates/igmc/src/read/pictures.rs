//! PNG and JPEG files, singly or in folders, and the conversion of images to another size or colour mode.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, Rgb32FImage, RgbImage};

use super::source::{Source, unreadable};
use super::{ReadOptions, limits};
use crate::table::{Cells, Data, Images, Pixels, Table, counted, list};
use crate::{Error, Result, Runner, Shape, memory};

/// The column that holds each image's path within its folder.
pub(super) const FILE: &str = "file";
/// The column that holds labels that have no name of their own.
pub(super) const LABEL: &str = "label";
/// Photographs are trained on at no more than this many pixels a side, unless a size is given.
const LONGEST_SIDE: usize = 64;

pub(super) fn single(mut source: Source, options: &ReadOptions, wanted: Option<Shape>) -> Result<Data> {
    let (bytes, name) = (source.up_to(u64::MAX)?, source.name);
    let picture = decode(&name, &bytes, options)?;
    let channels = if picture.color().has_color() { 3 } else { 1 };
    let own = Shape { height: picture.height() as usize, width: picture.width() as usize, channels };
    let shape = wanted.unwrap_or(own);
    let images = Images::new(shape, Pixels::Bytes(bytes_at(picture, shape)?))?;
    let table = Table::new(vec![(FILE.into(), Cells::text([&name]))])?.with_origin(options.origin(&name));
    Ok(Data { table, ..images.into() })
}

/// Every image in a folder, in order of path. Those in subfolders have them as their labels.
pub(super) fn folder(
    root: &Path,
    files: Vec<PathBuf>,
    options: &ReadOptions,
    wanted: Option<Shape>,
    runner: &Runner,
) -> Result<Data> {
    let name = root.display().to_string();
    let mut origin = options.origin(&name);
    let (paths, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_picture(path));
    let relative = |path: &PathBuf| {
        let parts = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        parts.collect::<Vec<_>>().join("/")
    };
    let (files, others): (Vec<_>, Vec<_>) =
        (paths.iter().map(relative).collect(), others.iter().map(relative).collect());
    if paths.is_empty() {
        let others = if others.is_empty() { String::new() } else { format!(", only {}", list(&others)) };
        return Err(Error::Data(format!(
            "{name} is a folder with no PNG or JPEG images and no parts of a table{others}"
        )));
    }
    if let Some(other) = others.first() {
        let (count, other) = (counted(others.len(), "file"), crate::table::quote(other));
        origin.notes.push(format!("{name}: skipped {count} other than PNG or JPEG, starting with {other}"));
    }

    let shape = wanted.map_or_else(|| training_shape(&paths, options, &mut origin.notes, runner), Ok)?;
    memory::ensure(paths.len().saturating_mul(2 * shape.size()), &name)?;
    let job = runner.job("reading", paths.len() as u64);
    let pixels = runner.map(paths.len(), |index| {
        job.advance(1)?;
        let (name, bytes) = open(&paths[index])?;
        bytes_at(decode(&name, &bytes, options)?, shape)
    })?;
    let images = Images::new(shape, Pixels::Bytes(pixels.concat()))?;

    let classes: Vec<_> = files.iter().map(|file| file.rsplit('/').nth(1).unwrap_or("")).collect();
    let labels = Table::new(vec![(LABEL.into(), Cells::text(&classes))])?.with_origin(options.origin(&name));
    let labels = classes.iter().any(|class| !class.is_empty()).then_some(labels);
    let table = Table::new(vec![(FILE.into(), Cells::text(&files))])?.with_origin(origin);
    Ok(Data { table, images: Some(images), labels })
}

pub(crate) fn is_picture(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["png", "jpg", "jpeg"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The files under `root`, without hidden ones and those that archivers and file managers leave behind.
pub(super) fn files_in(root: &Path) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || ["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&&*name))
    };
    let mut files = Vec::new();
    for entry in
        walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let entry = entry.map_err(|cause| unreadable(&root.display().to_string(), cause.into()))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

/// The commonest size, scaled down if it is large, and in colour if any image is.
fn training_shape(
    paths: &[PathBuf],
    options: &ReadOptions,
    notes: &mut Vec<String>,
    runner: &Runner,
) -> Result<Shape> {
    let found = runner.map(paths.len(), |index| {
        let (name, bytes) = open(&paths[index])?;
        let mut decoder = decoder(&name, &bytes)?;
        let turned = !matches!(
            decoder.orientation().unwrap_or(Orientation::NoTransforms),
            Orientation::NoTransforms
                | Orientation::Rotate180
                | Orientation::FlipHorizontal
                | Orientation::FlipVertical
        );
        let (width, height) = decoder.dimensions();
        let size = if turned != options.transpose { (height, width) } else { (width, height) };
        Ok(((size.0 as usize, size.1 as usize), decoder.color_type().has_color()))
    })?;
    let mut counts = BTreeMap::new();
    found.iter().for_each(|&(size, _)| *counts.entry(size).or_insert(0) += 1);
    let (width, height) = counts.iter().max_by_key(|&(_, count)| count).map_or((1, 1), |(&size, _)| size);
    let shrink = |side: usize| (side * LONGEST_SIDE).div_ceil(width.max(height).max(LONGEST_SIDE));
    let size = options.image_size.map_or((shrink(width), shrink(height)), |(w, h)| (w.into(), h.into()));
    let channels = if found.iter().any(|&(_, colour)| colour) { 3 } else { 1 };
    let shape = Shape { width: size.0, height: size.1, channels };
    if options.image_size.is_none() && counts.keys().any(|&own| own != size) {
        notes.push(format!("read the images as {}; --image-size changes that", Images::describe(shape)));
    }
    Ok(shape)
}

/// The name of a file, and its bytes.
fn open(path: &Path) -> Result<(String, Vec<u8>)> {
    let name = path.display().to_string();
    memory::ensure(path.metadata().map_or(0, |about| about.len() as usize), &name)?;
    let bytes = std::fs::read(path).map_err(|cause| unreadable(&name, cause))?;
    Ok((name, bytes))
}

fn damaged(name: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::Data(format!("{name} is not a sound PNG or JPEG image ({cause}); replace or remove it"))
}

fn decoder<'a>(name: &str, bytes: &'a [u8]) -> Result<impl ImageDecoder + use<'a>> {
    let reader = ImageReader::new(Cursor::new(bytes))
        .with_guessed_format()
        .map_err(|cause| unreadable(name, cause))?;
    let decoder = reader.into_decoder().map_err(|cause| damaged(name, &cause))?;
    let (width, height) = decoder.dimensions();
    limits::check_pixels(name, (width as usize).saturating_mul(height as usize))?;
    Ok(decoder)
}

/// Whether a JPEG's first scan has no end marker after it. The decoder would fill in the rest with grey.
fn is_cut_short(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [0xff, 0xd8, rest @ ..] => rest,
            [0xff, 0xda, scan @ ..] => return memchr::memmem::find(scan, b"\xff\xd9").is_none(),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                bytes.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or(&[])
            }
            _ => return false,
        }
    }
}

/// The image as it is meant to be seen.
fn decode(name: &str, bytes: &[u8], options: &ReadOptions) -> Result<DynamicImage> {
    if is_cut_short(bytes) {
        return Err(damaged(name, &"it is cut short"));
    }
    let mut decoder = decoder(name, bytes)?;
    memory::ensure((decoder.total_bytes() as usize).saturating_mul(3), name)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder).map_err(|cause| damaged(name, &cause))?;
    picture.apply_orientation(orientation);
    if options.transpose {
        picture.apply_orientation(Orientation::Rotate90FlipH);
    }
    if !picture.color().has_alpha() {
        return Ok(picture);
    }
    // A drawing on a clear background is often black throughout, and lives in the alpha channel alone.
    let mut flat = picture.into_rgba8();
    for pixel in flat.pixels_mut() {
        let alpha = u32::from(pixel.0[3]);
        pixel.0 = pixel.0.map(|value| 255 - (((255 - u32::from(value)) * alpha + 127) / 255) as u8);
    }
    Ok(DynamicImage::from(flat).into_rgb8().into())
}

fn resized(picture: DynamicImage, shape: Shape) -> Result<DynamicImage> {
    let (width, height) = (shape.width as u32, shape.height as u32);
    if ![1, 3].contains(&shape.channels) {
        return Err(Error::Data(format!(
            "images cannot be converted to the model's {}",
            Images::describe(shape)
        )));
    }
    let fits = (picture.width(), picture.height()) == (width, height);
    Ok(if fits { picture } else { picture.resize_exact(width, height, FilterType::Triangle) })
}

/// A photograph with bands of its rows averaged into `height`. The filter is slow, and then has far less to read.
fn banded(photograph: &RgbImage, height: usize) -> Option<RgbImage> {
    let (length, rows) = (3 * photograph.width() as usize, photograph.height() as usize);
    let mut bands = Vec::with_capacity(height * length);
    for band in 0..height {
        let (first, end, mut sums) = (band * rows / height, (band + 1) * rows / height, vec![0u32; length]);
        for row in photograph.as_raw()[first * length..end * length].chunks_exact(length) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += u32::from(value));
        }
        // A division in fixed point, which vectorises.
        let share = (1 << 24) / (end - first) as u32;
        bands.extend(sums.into_iter().map(|sum| ((sum * share + (1 << 23)) >> 24) as u8));
    }
    RgbImage::from_raw(photograph.width(), height as u32, bands)
}

fn bytes_at(picture: DynamicImage, shape: Shape) -> Result<Vec<u8>> {
    let tall = picture.as_rgb8().filter(|all| (8..4096).contains(&(all.height() as usize / shape.height)));
    let picture = tall.and_then(|tall| banded(tall, 2 * shape.height)).map_or(picture, DynamicImage::from);
    let picture = resized(picture, shape)?;
    Ok(if shape.channels == 1 { picture.into_luma8().into_raw() } else { picture.into_rgb8().into_raw() })
}

/// The images at another size or in another colour mode, on the same scale. An alpha channel is dropped.
pub fn conform(images: &Images, shape: Shape) -> Result<Images> {
    let from = images.shape();
    if from == shape {
        return Ok(images.clone());
    }
    if from.channels > 4 {
        let (from, to) = (Images::describe(from), Images::describe(shape));
        return Err(Error::Data(format!("images of {from} cannot be converted to the model's {to}")));
    }
    memory::ensure(images.rows().saturating_mul(shape.size()).saturating_mul(5), "the converted images")?;
    let mut values = Vec::with_capacity(images.rows() * shape.size());
    for row in 0..images.rows() {
        // The library works between 0 and 1.
        let image = images.image(row);
        let (low, high) =
            image.iter().fold((f32::MAX, f32::MIN), |(low, high), &v| (v.min(low), v.max(high)));
        let span = (high - low).max(f32::MIN_POSITIVE);
        let picture = Rgb32FImage::from_fn(from.width as u32, from.height as u32, |x, y| {
            let pixel = &image[(y as usize * from.width + x as usize) * from.channels..];
            [0, 1, 2].map(|channel| (pixel[if from.channels < 3 { 0 } else { channel }] - low) / span).into()
        });
        let picture = resized(picture.into(), shape)?;
        let unit = if shape.channels == 1 {
            picture.to_luma32f().into_raw()
        } else {
            picture.into_rgb32f().into_raw()
        };
        values.extend(unit.iter().map(|value| (low + span * value).min(high)));
    }
    let pixels = match images.pixels() {
        Pixels::Bytes(_) => Pixels::Bytes(values.iter().map(|value| value.round() as u8).collect()),
        Pixels::Floats(_) => Pixels::Floats(values),
    };
    Images::new(shape, pixels)
}

pub(super) fn scaled(images: &Images, factor: f32) -> Result<Images> {
    if !(factor.is_finite() && factor > 0.0) {
        return Err(Error::Setting(format!("--pixel-scale must be above 0, such as 255, not {factor}")));
    }
    memory::ensure(4 * images.rows() * images.shape().size(), "the scaled images")?;
    let values = (0..images.rows()).flat_map(|row| images.image(row)).map(|value| value * factor);
    Images::new(images.shape(), Pixels::Floats(values.collect()))
}
