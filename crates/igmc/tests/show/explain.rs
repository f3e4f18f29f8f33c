use rand::RngExt;

use crate::{Folder, noise, number};

#[test]
fn saliency_recovers_known_slopes_by_original_column() {
    let folder = Folder::new();
    folder.simulate("data.csv", "a,unused,colour,y", 600, |generator| {
        let (a, unused, colour) = (10.0 * noise(generator), noise(generator), generator.random_range(0..3));
        let y = -0.3 * a + [2.0, 0.0, 0.0][colour] + 0.5 * noise(generator);
        format!("{a},{unused},{},{y}", ["red", "green", "blue"][colour])
    });
    std::fs::write(folder.path("new.csv"), "a,unused,colour\n1,0,green\n2,0,red\n").unwrap();
    folder.output("fit data.csv --target y --net linear -o model.igmc");
    let found = folder.json("explain model.igmc new.csv --row 1 --plot row.svg");
    // The slope in `a` is per standard deviation, which is 10.
    for (index, (name, slope)) in [("a", -3.0), ("unused", 0.0), ("colour", 2.0)].into_iter().enumerate() {
        let column = &found["saliency"][index];
        assert_eq!(column["name"], name);
        assert!((number(&column["mean"]) - slope).abs() < 0.3, "{column}");
        // A linear model's slope has a posterior deviation near 0.5/√600 for each unit of input.
        assert!((0.01..0.08).contains(&number(&column["sd"])), "{column}");
    }
    assert_eq!(found["posterior"][0]["lower"], found["mean_lower"]);
    assert!(folder.read("row.svg").contains("colour = red"));
    assert_eq!(found, folder.json("explain model.igmc new.csv --row 1 --threads 1"));
    folder.assert_fails("explain model.igmc new.csv --row 2", 1, "count from 0");
    folder.assert_fails("explain model.igmc new.csv --row 0 --plot row.gif", 2, ".svg or .png");
}

#[test]
fn saliency_finds_the_pixel_that_decides_an_image() {
    let folder = Folder::new();
    let mut generator = igmc::random::stream(0, "images", 0);
    let pixels: Vec<u8> = (0..400 * 20).map(|_| generator.random()).collect();
    let labels: Vec<u8> = pixels.chunks(20).map(|image| u8::from(image[2 * 5 + 3] > 127)).collect();
    let idx = |sides: &[u32], values: &[u8]| {
        let sides_bytes: Vec<u8> = sides.iter().flat_map(|side| side.to_be_bytes()).collect();
        [&[0, 0, 8, sides.len() as u8], &sides_bytes[..], values].concat()
    };
    std::fs::write(folder.path("images.idx"), idx(&[400, 4, 5], &pixels)).unwrap();
    std::fs::write(folder.path("labels.idx"), idx(&[400], &labels)).unwrap();
    folder.output("fit images.idx --labels labels.idx --net linear -o model.igmc");
    let table = folder.output("explain model.igmc images.idx --row 7 --of 1 --plot row.png");
    let strongest: Vec<&str> =
        table.lines().find(|line| line.starts_with("saliency")).unwrap().split(',').collect();
    assert!(strongest[1] == "y=2 x=3" && strongest[3].parse::<f64>().unwrap() > 0.0, "{strongest:?}");
    assert_eq!(strongest.last(), Some(&"1"));
    assert!(image::open(folder.path("row.png")).is_ok());
    folder.output("evaluate model.igmc images.idx --labels labels.idx --report report.html");
    assert_eq!(folder.read("report.html").matches("<img src=\"data:image/png").count(), 24);
}
