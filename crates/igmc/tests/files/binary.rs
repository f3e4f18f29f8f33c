use std::fs;
use std::path::Path;

use igmc::Shape;
use igmc::read::{self, ReadOptions};
use igmc::table::{Data, Images, Pixels};
use image::{GrayImage, RgbImage, RgbaImage};

use crate::{assert_fails, fixture, gzip, meaning, read, read_with, runner};

fn open(path: &Path, labels: Option<&Path>) -> igmc::Result<Data> {
    read::data(path, labels, &ReadOptions::default(), &runner())
}

fn idx(kind: u8, sizes: &[u32], values: &[u8]) -> Vec<u8> {
    let header =
        [0, 0, kind, sizes.len() as u8].into_iter().chain(sizes.iter().flat_map(|size| size.to_be_bytes()));
    header.chain(values.iter().copied()).collect()
}

#[test]
fn a_workbook_gives_its_data_sheet() {
    let table = open(&fixture("untidy.xlsx"), None).unwrap().table;
    let expected =
        ["site: north|north|the \"old\" one", "mass: 1.234|2.5|NaN", "day: 19753|19753.75|NaN", "wet: 1|0|1"];
    assert_eq!(meaning(&table).unwrap(), expected);
    assert!(table.place(2).ends_with("line 7"));
    assert!(["`Data`", "1 cell beside"].iter().all(|part| table.notes().join("\n").contains(part)));
    let options = ReadOptions { sheet: Some("Sums".into()), ..Default::default() };
    assert_fails(read::table(&fixture("untidy.xlsx"), &options, &runner()), &["`Sums`", "`Notes`, `Data`"]);
}

#[test]
fn parquet_types_keep_their_values() {
    let table = read(fs::read(fixture("types.parquet")).unwrap()).unwrap();
    let mut found = meaning(&table).unwrap();
    found.remove(3);
    #[rustfmt::skip]
    let expected = [
        "double: 1.5|NaN|-2", "small: 1|NaN|-3", "unsigned: 4000000000|0|1", "price: -12.34|NaN|0.05",
        "day: 19753|NaN|19753", "moment: 19753.75|NaN|NaN", "kind: a||é", "flag: 1||0",
    ];
    assert_eq!(found, expected);
    assert_eq!(table.column("code").unwrap().text(0), ((1u64 << 62) + 1).to_string());
    assert_eq!(table.place(2), "a.csv, row 3");
    assert!(table.notes()[0].contains("`list`"));
}

#[test]
fn files_that_are_cut_short_are_refused() {
    for name in ["types.parquet", "untidy.xlsx", "channels-last.npy", "words.npy", "turned.jpg"] {
        let bytes = fs::read(fixture(name)).unwrap();
        for length in (8..bytes.len()).step_by(bytes.len() / 40 + 1) {
            assert!(read(&bytes[..length]).is_err(), "{name} at {length}");
        }
    }
}

#[test]
fn arrays_are_read_in_any_order_of_axes() {
    for name in ["channels-last.npy", "channels-first.npy"] {
        let images = open(&fixture(name), None).unwrap().images.unwrap();
        assert_eq!(images.shape(), Shape { height: 5, width: 6, channels: 3 });
        assert_eq!(images.image(1), (90..180).map(|value| value as f32).collect::<Vec<_>>(), "{name}");
    }
    let data = open(&fixture("fortran.npy"), Some(&fixture("words.npy"))).unwrap();
    assert_eq!(meaning(&data.table).unwrap(), ["x0: 1|-4", "x1: 2|5", "x2: 3|6"]);
    assert_eq!(meaning(&data.labels.unwrap()).unwrap(), ["label: cat|émeu"]);
    assert_fails(open(&fixture("pickled.npy"), None), &["pickled"]);
}

#[test]
fn idx_files_are_read_plain_gzipped_or_transposed() {
    let bytes = idx(0x08, &[1, 2, 3], &[1, 2, 3, 4, 5, 6]);
    let image = |bytes: &[u8], transpose| {
        let images =
            read_with(bytes, &ReadOptions { transpose, ..Default::default() }).unwrap().images.unwrap();
        (images.shape().width, images.image(0))
    };
    assert_eq!(image(&gzip(&bytes), false), (3, vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
    assert_eq!(image(&bytes, true), (2, vec![1.0, 4.0, 2.0, 5.0, 3.0, 6.0]));
    assert_eq!(meaning(&read(idx(0x0b, &[2], &[1, 0, 0xff, 0xfe])).unwrap()).unwrap(), ["x0: 256|-2"]);
    assert_fails(read(&bytes[..20]), &["cut short", "[1, 2, 3]"]);
    assert_fails(read(idx(0x08, &[900_000_000, 9000, 9000], &[0])), &["cut short"]);
    assert_fails(read(idx(0x08, &[1, u32::MAX, u32::MAX], &[0])), &["limit"]);
    assert_fails(read(idx(0x08, &[900_000_000, 9000, 9000], &[0; 5 << 20])), &["memory"]);
}

#[test]
fn a_long_array_is_read_whole_and_checked_at_its_end() {
    let values = Vec::from_iter((0..300_000u32).flat_map(u32::to_be_bytes));
    let bytes = idx(0x0c, &[100_000, 3], &values);
    let table = read(bytes.clone()).unwrap();
    let expected = Vec::from_iter((0..100_000).map(|row| f64::from(3 * row + 1)));
    assert_eq!(table.column("x1").unwrap().numbers().unwrap(), expected);
    assert_fails(read(&bytes[..bytes.len() - 1]), &["cut short"]);
    assert_fails(read([&bytes[..], &[0]].concat()), &["goes on past"]);
}

#[test]
fn a_large_photograph_shrinks_to_the_means_of_its_parts() {
    let folder = tempfile::tempdir().unwrap();
    let pixel = |x: u32, y: u32| [(x / 4) as u8, (y / 4) as u8, (y % 2 * 200) as u8].into();
    RgbImage::from_fn(1024, 1000, pixel).save(folder.path().join("ramp.png")).unwrap();
    let images = open(folder.path(), None).unwrap().images.unwrap();
    assert_eq!(images.shape(), Shape { height: 63, width: 64, channels: 3 });
    for (place, found) in images.image(0).chunks(3).enumerate() {
        let (x, y) = ((place % 64) as f32 + 0.5, (place / 64) as f32 + 0.5);
        // The stripes of the third channel are finer than a band of rows, and leave a little ripple.
        let errors =
            [found[0] - (4.0 * x - 0.5), found[1] - (250.0 / 63.0 * y - 0.5), (found[2] - 100.0) / 4.0];
        assert!(errors.iter().all(|error| error.abs() < 2.0), "{found:?} at {x}, {y}");
    }
}

#[test]
fn labels_need_no_header_and_must_match_in_number() {
    let folder = tempfile::tempdir().unwrap();
    let (images, labels) = (folder.path().join("images"), folder.path().join("labels.txt"));
    fs::write(&images, idx(0x08, &[3, 2, 2], &[0; 12])).unwrap();
    let with = |text: &str| {
        fs::write(&labels, text).unwrap();
        meaning(&open(&images, Some(&labels))?.labels.unwrap())
    };
    assert_eq!(with("cat\ndog\ncat\n").unwrap(), ["label: cat|dog|cat"]);
    assert_eq!(with("pet\ncat\ndog\ncat\n").unwrap(), ["pet: cat|dog|cat"]);
    assert_eq!(with("0\n1\n0\n").unwrap(), ["label: 0|1|0"]);
    assert_eq!(with(",0\n0,7\n1,8\n2,9\n").unwrap().len(), 1);
    assert_fails(with("pet\ncat\ndog\n"), &["2 labels for 3 images"]);
    assert_fails(with("0\n1\n0\n1\n"), &["4 labels for 3 images"]);
}

#[test]
fn labels_with_a_key_must_be_in_the_order_of_the_rows() {
    let folder = tempfile::tempdir().unwrap();
    let (rows, labels) = (folder.path().join("rows.csv"), folder.path().join("labels.csv"));
    fs::write(&rows, "id,x\n7,0.5\n8,1.5\n").unwrap();
    fs::write(&labels, "id,y\n7,a\n8,b\n").unwrap();
    assert_eq!(open(&rows, Some(&labels)).unwrap().labels.unwrap().names(), ["y"]);
    fs::write(&labels, "id,y\n8,b\n7,a\n").unwrap();
    assert_fails(open(&rows, Some(&labels)), &["line 2", "same order"]);
}

#[test]
fn a_folder_gives_images_of_one_shape_labelled_by_subfolder_or_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("pets");
    ["cat", "dog"].iter().for_each(|class| fs::create_dir_all(root.join(class)).unwrap());
    GrayImage::from_pixel(4, 2, [50].into()).save(root.join("cat/a.png")).unwrap();
    RgbImage::from_pixel(40, 40, [255, 0, 0].into()).save(root.join("cat/b.PNG")).unwrap();
    RgbaImage::from_pixel(4, 2, [0, 0, 0, 0].into()).save(root.join("dog/c.png")).unwrap();
    ["dog/._c.png", "notes.txt"].iter().for_each(|name| fs::write(root.join(name), "x").unwrap());

    let data = open(&root, None).unwrap();
    let images = data.images.as_ref().unwrap();
    assert_eq!(images.shape(), Shape { height: 2, width: 4, channels: 3 });
    let corners = [0, 1, 2].map(|row| images.image(row)[..3].to_vec());
    assert_eq!(corners, [[50.0; 3], [255.0, 0.0, 0.0], [255.0; 3]]);
    assert_eq!(meaning(data.labels.as_ref().unwrap()).unwrap(), ["label: cat|cat|dog"]);
    assert!(data.notes().any(|note| note.contains("notes.txt")));

    let ages = folder.path().join("ages.csv");
    fs::write(&ages, "age,photo\n3,c.png\n1,cat/a.png\n2,b\n").unwrap();
    assert_eq!(meaning(&open(&root, Some(&ages)).unwrap().labels.unwrap()).unwrap(), ["age: 1|2|3"]);
    fs::write(root.join("dog/d.png"), "not a picture").unwrap();
    assert_fails(open(&root, None), &["d.png", "replace or remove"]);
}

#[test]
fn a_photograph_is_turned_as_its_camera_says() {
    let images = open(&fixture("turned.jpg"), None).unwrap().images.unwrap();
    assert_eq!(images.shape(), Shape { height: 16, width: 8, channels: 1 });
    assert!(
        images.image(0)[..64].iter().all(|&top| top > 250.0)
            && images.image(0)[64..].iter().all(|&low| low < 5.0)
    );
}

#[test]
fn conversion_keeps_the_scale_of_the_pixels() {
    let halves = (0..32 * 32 * 3).map(|at| if at < 16 * 32 * 3 { -2.0 } else { 6.0 }).collect();
    let large = Images::new(Shape { height: 32, width: 32, channels: 3 }, Pixels::Floats(halves)).unwrap();
    let small = read::conform(&large, Shape { height: 4, width: 1, channels: 1 }).unwrap().image(0);
    // A triangle that is two new pixels wide has an eighth of its area beyond the edge of its own.
    assert!(small.iter().zip([-2.0, -1.0, 5.0, 6.0]).all(|(a, b)| (a - b).abs() < 1e-3), "{small:?}");
}
