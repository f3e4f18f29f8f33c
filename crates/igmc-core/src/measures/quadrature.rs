//! Adaptive Gauss–Kronrod quadrature of two functions at once.

use crate::{Error, Result};

type Integrand<'a> = &'a dyn Fn(f64) -> Result<[f64; 2]>;

/// The non-negative nodes of the 15-point Kronrod rule, its weights, and those of the 7-point Gauss rule.
const RULE: [(f64, f64, f64); 8] = [
    (0.0, 0.209_482_141_084_727_83, 0.417_959_183_673_469_4),
    (0.207_784_955_007_898_47, 0.204_432_940_075_298_9, 0.0),
    (0.405_845_151_377_397_2, 0.190_350_578_064_785_4, 0.381_830_050_505_118_9),
    (0.586_087_235_467_691_1, 0.169_004_726_639_267_9, 0.0),
    (0.741_531_185_599_394_4, 0.140_653_259_715_525_92, 0.279_705_391_489_276_67),
    (0.864_864_423_359_769_1, 0.104_790_010_322_250_18, 0.0),
    (0.949_107_912_342_758_5, 0.063_092_092_629_978_55, 0.129_484_966_168_869_7),
    (0.991_455_371_120_812_6, 0.022_935_322_010_529_225, 0.0),
];

const MOST_SPLITS: usize = 4000;

struct Panel {
    low: f64,
    high: f64,
    integrals: [f64; 2],
    error: f64,
}

impl Panel {
    fn new(integrand: Integrand, low: f64, high: f64) -> Result<Self> {
        let (centre, radius) = (low.midpoint(high), (high - low) / 2.0);
        let (mut kronrod, mut gauss) = ([0.0; 2], [0.0; 2]);
        for (node, kronrod_weight, gauss_weight) in RULE {
            for offset in [-node, node].into_iter().skip(usize::from(node == 0.0)) {
                for (part, value) in integrand(centre + radius * offset)?.into_iter().enumerate() {
                    kronrod[part] += radius * kronrod_weight * value;
                    gauss[part] += radius * gauss_weight * value;
                }
            }
        }
        // A panel between neighbouring numbers cannot be improved.
        let divisible = low < centre && centre < high;
        let gap = |part: usize| (kronrod[part] - gauss[part]).abs() / kronrod[part].abs().max(1.0);
        Ok(Self { low, high, integrals: kronrod, error: if divisible { gap(0) + gap(1) } else { 0.0 } })
    }
}

/// Both integrals from the first of `edges` to the last, halving the worst panel until the error is small.
pub(super) fn integrate(integrand: Integrand, edges: &[f64]) -> Result<[f64; 2]> {
    let first = edges.windows(2).map(|ends| Panel::new(integrand, ends[0], ends[1]));
    let mut panels = first.collect::<Result<Vec<_>>>()?;
    for splits in 0..=MOST_SPLITS {
        let integrals = [0, 1].map(|part| panels.iter().map(|panel| panel.integrals[part]).sum::<f64>());
        let error: f64 = panels.iter().map(|panel| panel.error).sum();
        if integrals[1].is_infinite() || error < if splits < MOST_SPLITS { 1e-10 } else { 1e-5 } {
            return Ok(integrals);
        }
        let worst = (0..panels.len()).max_by(|&a, &b| panels[a].error.total_cmp(&panels[b].error));
        let Panel { low, high, .. } = panels.swap_remove(worst.unwrap_or(0));
        panels.push(Panel::new(integrand, low, low.midpoint(high))?);
        panels.push(Panel::new(integrand, low.midpoint(high), high)?);
    }
    Err(Error::Diverged(
        "the integral does not settle; list the density's peaks and jumps among the points".into(),
    ))
}
