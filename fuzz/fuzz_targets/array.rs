//! idx files, and the values of npy files.
#![no_main]

use igmc::Shape;
use igmc::read::{Purpose, ReadOptions};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, kind, dimensions, rest @ ..] = bytes else { return };
    let file = if choice & 4 == 0 {
        [&[0, 0, 8 + kind % 7, 1 + dimensions % 8], rest].concat()
    } else {
        let Some((sizes, values)) = rest.split_at_checked(usize::from(dimensions % 6)) else { return };
        let size = |&size: &u8| format!("{},", if size < 200 { u64::from(size) } else { 1 << (size - 200) });
        let kinds = "|b1 |u1 <i2 >i8 <f2 >f4 <f8 <U2 <u8 |S3 <M8[ns] >M8[M] <M8[Y] <m8[W] <m8[as]";
        let kind = kinds.split(' ').cycle().nth(usize::from(*kind)).unwrap();
        let (order, shape) =
            (if choice & 8 == 0 { "False" } else { "True" }, sizes.iter().map(size).collect::<String>());
        let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape})}}\n");
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), values].concat()
    };
    let options = ReadOptions { transpose: choice & 1 != 0, ..ReadOptions::default() };
    let shape = (choice & 2 != 0).then_some(Shape { height: 2, width: 3, channels: 1 });
    if let Ok(data) = igmc_fuzz::read(file, &options, &Purpose { shape, ..Purpose::default() }) {
        assert!(data.images.zip(shape).is_none_or(|(images, shape)| images.shape() == shape));
    }
});
