//! The layers that a network is made of, and their spelling as text.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::NetworkError;

/// One step of a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    /// An affine map of the whole row.
    Dense {
        /// The number of outputs.
        units: usize,
    },
    /// A 2-D convolution with a square kernel.
    Conv {
        /// The number of filters.
        channels: usize,
        /// The kernel's side.
        kernel: usize,
        /// The distance between patches.
        stride: usize,
        /// The zeros added on each side.
        padding: usize,
    },
    /// The maximum of each square window.
    MaxPool {
        /// The window's side.
        size: usize,
        /// The distance between windows.
        stride: usize,
    },
    /// The mean of each square window.
    AveragePool {
        /// The window's side.
        size: usize,
        /// The distance between windows.
        stride: usize,
    },
    /// max(0, x).
    Relu,
    /// x/(1 + e⁻ˣ).
    Silu,
    /// The hyperbolic tangent.
    Tanh,
    /// Zeroes values at random and scales up the rest, when a pass asks for [`Masks`](crate::Masks).
    Dropout {
        /// The chance of a zero.
        rate: f32,
    },
    /// Appends sines and cosines of the leading columns at learned frequencies (Gorishniy et al. 2022).
    Periodic {
        /// How many leading columns.
        columns: usize,
        /// Frequencies per column.
        frequencies: usize,
    },
}

impl Layer {
    /// A convolution of stride 1, which keeps the image's size if `kernel` is odd.
    pub const fn conv(channels: usize, kernel: usize) -> Self {
        Self::Conv { channels, kernel, stride: 1, padding: kernel.saturating_sub(1) / 2 }
    }

    /// Whether the layer is dense or a convolution.
    pub const fn is_affine(self) -> bool {
        matches!(self, Self::Dense { .. } | Self::Conv { .. })
    }

    const fn is_activation(self) -> bool {
        matches!(self, Self::Relu | Self::Silu | Self::Tanh)
    }

    fn parse(word: &str) -> Option<Self> {
        let (name, arguments) = word.split_once(':').map_or((word, None), |(name, rest)| (name, Some(rest)));
        let name = name.trim().to_ascii_lowercase();
        if name == "dropout" {
            return Some(Self::Dropout { rate: arguments?.trim().parse().ok()? });
        }
        let numbers = arguments.iter().flat_map(|text| text.split(':')).map(|text| text.trim().parse().ok());
        let window = |sizes: &[usize]| (*sizes.first().unwrap_or(&2), *sizes.last().unwrap_or(&2));
        Some(match (name.as_str(), numbers.collect::<Option<Vec<usize>>>()?.as_slice()) {
            ("dense", &[units]) => Self::Dense { units },
            ("conv", &[channels]) => Self::conv(channels, 3),
            ("conv", &[channels, kernel]) => Self::conv(channels, kernel),
            ("conv", &[channels, kernel, stride]) => {
                Self::Conv { channels, kernel, stride, padding: kernel.saturating_sub(1) / 2 }
            }
            ("conv", &[channels, kernel, stride, padding]) => {
                Self::Conv { channels, kernel, stride, padding }
            }
            ("pool", sizes) if sizes.len() <= 2 => {
                Self::MaxPool { size: window(sizes).0, stride: window(sizes).1 }
            }
            ("avgpool", sizes) if sizes.len() <= 2 => {
                Self::AveragePool { size: window(sizes).0, stride: window(sizes).1 }
            }
            ("relu", []) => Self::Relu,
            ("silu", []) => Self::Silu,
            ("tanh", []) => Self::Tanh,
            ("periodic", &[columns, frequencies]) => Self::Periodic { columns, frequencies },
            _ => return None,
        })
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Dense { units } => write!(f, "dense:{units}"),
            Self::Conv { channels, .. } if *self == Self::conv(channels, 3) => write!(f, "conv:{channels}"),
            Self::Conv { channels, kernel, stride, padding } => {
                write!(f, "conv:{channels}:{kernel}:{stride}:{padding}")
            }
            Self::MaxPool { size: 2, stride: 2 } => write!(f, "pool"),
            Self::MaxPool { size, stride } => write!(f, "pool:{size}:{stride}"),
            Self::AveragePool { size, stride } => write!(f, "avgpool:{size}:{stride}"),
            Self::Relu => write!(f, "relu"),
            Self::Silu => write!(f, "silu"),
            Self::Tanh => write!(f, "tanh"),
            Self::Dropout { rate } => write!(f, "dropout:{rate}"),
            Self::Periodic { columns, frequencies } => write!(f, "periodic:{columns}:{frequencies}"),
        }
    }
}

/// The hidden layers in text such as `conv:16,pool,dense:64`; `linear` has none.
///
/// `activation` follows each dense or convolutional layer, unless the text names one before the next such layer.
pub fn parse_layers(text: &str, activation: Layer) -> Result<Vec<Layer>, NetworkError> {
    if text.trim().eq_ignore_ascii_case("linear") {
        return Ok(Vec::new());
    }
    let unknown = |word: &str| {
        NetworkError::Layers(format!(
            "{word:?} is not a layer; use `linear`, or a list of dense:UNITS, conv:CHANNELS[:KERNEL[:STRIDE[:PADDING]]], \
             pool[:SIZE[:STRIDE]], avgpool[:SIZE[:STRIDE]], relu, silu, tanh and dropout:RATE"
        ))
    };
    let written: Vec<Layer> = text
        .split(',')
        .map(|word| Layer::parse(word).ok_or_else(|| unknown(word)))
        .collect::<Result<_, _>>()?;
    let mut layers = Vec::new();
    for (index, &layer) in written.iter().enumerate() {
        layers.push(layer);
        let mut following = written[index + 1..].iter().take_while(|next| !next.is_affine());
        if layer.is_affine() && !following.any(|next| next.is_activation()) {
            layers.push(activation);
        }
    }
    Ok(layers)
}

/// Layers as text that [`parse_layers`] reads.
pub fn describe_layers(layers: &[Layer]) -> String {
    let words: Vec<_> = layers.iter().map(Layer::to_string).collect();
    if words.is_empty() { "linear".into() } else { words.join(",") }
}
