use std::path::Path;

use igmc::plot::{Figure, Plot, check_path};

/// The contents of each `<text>` element.
fn texts(svg: &str) -> Vec<&str> {
    svg.split("</text>").filter_map(|part| Some(part.rsplit_once("<text")?.1.split_once('>')?.1)).collect()
}

#[test]
fn names_stay_text() {
    let svg = Plot::new("<b>&\"x", "from $5 to $10", "bell\u{7}").points("$\\alpha$", &[0.0], &[1.0]).svg();
    for expected in ["&lt;b&gt;&amp;&quot;x", "from $5 to $10", "bell ", "$\\alpha$"] {
        assert!(texts(&svg).contains(&expected), "{expected} is not in {:?}", texts(&svg));
    }
}

#[test]
fn any_range_gets_distinct_ticks_and_finite_coordinates() {
    let ranges = [
        [0.0, 0.0],
        [5.0, 5.0],
        [1e9, 1e9 + 1.0],
        [-3e-30, 1e-30],
        [0.0, 1e250],
        [0.1, 0.100_01],
        [f64::NAN, f64::INFINITY],
    ];
    for xs in ranges {
        let plot =
            Plot::new("", "", "").line("", &xs, &[1000.0, 2000.0]).band("", &xs, &[1000.0; 2], &[2000.0; 2]);
        let svg = plot.y_range(1000.0, 2000.0).svg();
        assert!(!svg.contains("NaN") && !svg.contains("inf"), "{xs:?}");
        let mut ticks: Vec<f64> = texts(&svg).iter().filter_map(|text| text.parse().ok()).collect();
        ticks.retain(|tick| !(1000.0..=2000.0).contains(tick));
        assert!(ticks.len() >= 2 && ticks.is_sorted_by(|left, right| left < right), "{xs:?}: {ticks:?}");
    }
}

#[test]
fn a_long_series_makes_a_small_file() {
    let values: Vec<f64> = (0..200_000).map(|index| f64::from(index).sin()).collect();
    assert!(Plot::new("", "", "").cdf("a", &values).points("b", &values, &values).svg().len() < 250_000);
}

#[test]
fn a_png_shows_the_curve() {
    let plot = Plot::new("title", "x", "y").line("", &[0.0, 1.0], &[0.0, 1.0]);
    let image =
        image::load_from_memory(&Figure::grid(2, [plot.clone(), plot]).png().unwrap()).unwrap().into_rgb8();
    assert_eq!(image.width(), 1600);
    assert!(image.pixels().filter(|pixel| pixel.0 == [0x00, 0x72, 0xb2]).count() > 2000);
    assert!(check_path(Path::new("plot.pdf")).unwrap_err().to_string().contains(".svg or .png"));
}
