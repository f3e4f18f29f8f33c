//! Checks a list of layers and turns it into stages.

use std::ops::Range;

use super::{Affine, Periodic, Pooling};
use crate::kernels::padded;
use crate::kernels::pointwise::Activation;
use crate::layout::{Layout, Window};
use crate::{Layer, MOST_PARAMETERS, NetworkError, Shape};

/// The most values that one row may occupy, over all layers and with padding.
const MOST_ACTIVATIONS: usize = 1 << 23;
const MOST_LAYERS: usize = 256;

pub(crate) enum Op {
    /// Holds the rows as they arrive.
    Input,
    Affine(Box<Affine>),
    Pooling(Pooling),
    Periodic(Periodic),
}

#[derive(Clone, Copy)]
pub(crate) enum Pointwise {
    Activation(Activation),
    Dropout(f32),
}

/// An operation, then the pointwise layers that work in place on its output.
pub(crate) struct Stage {
    pub op: Op,
    pub pointwise: Vec<Pointwise>,
    pub output: Layout,
    pub parameters: Range<usize>,
}

impl Stage {
    /// Whether the operation itself applies the first pointwise layer: a ReLU that only dropout follows, so
    /// that the slopes can be told from the output's sign.
    pub fn rectifies(&self) -> bool {
        let dropout = |step: &Pointwise| matches!(step, Pointwise::Dropout(_));
        matches!(&self.op, Op::Affine(affine) if !affine.is_narrow())
            && matches!(&self.pointwise[..], [Pointwise::Activation(Activation::Relu), rest @ ..] if rest.iter().all(dropout))
    }

    /// The values per row that the forward pass leaves for the backward one.
    pub fn saved_size(&self) -> usize {
        match &self.op {
            Op::Input => 0,
            Op::Affine(affine) => affine.saved_size(),
            Op::Pooling(pooling) => pooling.saved_size(),
            Op::Periodic(periodic) => periodic.saved_size(),
        }
    }
}

/// A stage whose layout is still open, since that depends on the next one.
struct Draft {
    layer: Option<Layer>,
    pool: Window,
    pointwise: Vec<Pointwise>,
    shape: Shape,
    parameters: usize,
}

pub(crate) fn compile(input: Shape, layers: &[Layer]) -> Result<Vec<Stage>, NetworkError> {
    let drafts = draft(input, layers)?;
    let mut stages: Vec<Stage> = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        let reader = drafts.get(index + 1).and_then(|next| next.layer);
        let border = if let Some(Layer::Conv { padding, .. }) = reader { padding } else { 0 };
        let compact = index == 0 && reader.is_some_and(Layer::is_affine);
        let output =
            if compact { Layout::compact(draft.shape, border) } else { Layout::padded(draft.shape, border) };
        let (input, start) = stages.last().map_or((output, 0), |stage| (stage.output, stage.parameters.end));
        let pooling = |size, stride, maximum| {
            Op::Pooling(Pooling::new(input, output, Window { size, stride }, maximum))
        };
        let op = match draft.layer {
            Some(Layer::Dense { .. }) => Op::Affine(Box::new(Affine::dense(input, output))),
            Some(Layer::Conv { kernel, stride, .. }) => {
                Op::Affine(Box::new(Affine::new(input, output, (kernel, kernel), stride, draft.pool)))
            }
            Some(Layer::MaxPool { size, stride }) => pooling(size, stride, true),
            Some(Layer::AveragePool { size, stride }) => pooling(size, stride, false),
            Some(Layer::Periodic { columns, frequencies }) => {
                Op::Periodic(Periodic::new(input, output, columns, frequencies))
            }
            _ => Op::Input,
        };
        stages.push(Stage {
            op,
            pointwise: draft.pointwise.clone(),
            output,
            parameters: start..start + draft.parameters,
        });
    }
    Ok(stages)
}

fn draft(input: Shape, layers: &[Layer]) -> Result<Vec<Draft>, NetworkError> {
    let too_large = |what: &str, most: usize| {
        NetworkError::TooLarge(format!("the network has more than {most} {what}; use a smaller one"))
    };
    if layers.len() > MOST_LAYERS {
        return Err(too_large("layers", MOST_LAYERS));
    }
    if input.size() == 0 || input.size() > MOST_ACTIVATIONS {
        return Err(NetworkError::Layers(format!(
            "a row must have from 1 to {MOST_ACTIVATIONS} inputs, not {}",
            input.size()
        )));
    }
    let mut current =
        Draft { layer: None, pool: Window::SINGLE, pointwise: Vec::new(), shape: input, parameters: 0 };
    let (mut drafts, mut parameters, mut activations) = (Vec::new(), 0_usize, 0_usize);
    for &layer in layers {
        let effect = Effect::of(layer, current.shape)
            .map_err(|reason| NetworkError::Layers(format!("layer `{layer}` {reason}")))?;
        parameters = parameters.saturating_add(effect.parameters);
        activations = activations.saturating_add(effect.activations);
        if parameters > MOST_PARAMETERS {
            return Err(too_large("weights", MOST_PARAMETERS));
        }
        if activations > MOST_ACTIVATIONS {
            return Err(too_large("intermediate values per row", MOST_ACTIVATIONS));
        }
        // A maximum commutes with a rising function, so the pool can join the convolution and go first.
        let rising =
            |step: &Pointwise| matches!(step, Pointwise::Activation(Activation::Relu | Activation::Tanh));
        let poolable = matches!(current.layer, Some(Layer::Conv { .. }))
            && current.pool.size == 1
            && current.pointwise.iter().all(rising);
        match layer {
            Layer::Relu => current.pointwise.push(Pointwise::Activation(Activation::Relu)),
            Layer::Silu => current.pointwise.push(Pointwise::Activation(Activation::Silu)),
            Layer::Tanh => current.pointwise.push(Pointwise::Activation(Activation::Tanh)),
            Layer::Dropout { rate } => current.pointwise.push(Pointwise::Dropout(rate)),
            Layer::MaxPool { size, stride } if poolable && size > 1 && stride >= size => {
                (current.pool, current.shape) = (Window { size, stride }, effect.shape);
            }
            _ => {
                let Effect { shape, parameters, .. } = effect;
                let next = Draft {
                    layer: Some(layer),
                    pool: Window::SINGLE,
                    pointwise: Vec::new(),
                    shape,
                    parameters,
                };
                drafts.push(std::mem::replace(&mut current, next));
            }
        }
    }
    drafts.push(current);
    Ok(drafts)
}

/// What a layer makes of a shape, and what that costs. Sizes saturate, so that a limit catches them.
struct Effect {
    shape: Shape,
    parameters: usize,
    activations: usize,
}

impl Effect {
    fn of(layer: Layer, input: Shape) -> Result<Self, String> {
        let Shape { height, width, channels: depth } = input;
        let slide = |size: usize, stride: usize, padding: usize, channels: usize| {
            let window = Window { size, stride };
            if !input.is_image() {
                Err("needs an image of more than one pixel; use dense layers for a table".to_string())
            } else if size == 0 || stride == 0 || size.max(stride) > 4096 || padding >= size {
                Err("needs a size and a stride from 1 to 4096, and a padding below its size".to_string())
            } else if size > height.min(width) + 2 * padding {
                Err(format!("does not fit in the {height}×{width} image that reaches it"))
            } else {
                Ok(Shape {
                    height: window.count(height + 2 * padding),
                    width: window.count(width + 2 * padding),
                    channels,
                })
            }
        };
        let footprint =
            |shape: Shape| shape.pixels().saturating_mul(padded(shape.channels.min(MOST_PARAMETERS)));
        let (shape, parameters, tables) = match layer {
            Layer::Dense { units } => (Shape::flat(units), (input.size() + 1).saturating_mul(units), 0),
            Layer::Conv { channels, kernel, stride, padding } => {
                let shape = slide(kernel, stride, padding, channels)?;
                let border = (height + 2 * padding) * (width + 2 * padding) - input.pixels();
                (shape, (kernel * kernel * depth + 1).saturating_mul(channels), border * padded(depth))
            }
            Layer::MaxPool { size, stride } | Layer::AveragePool { size, stride } => {
                let shape = slide(size, stride, 0, depth)?;
                (shape, 0, shape.pixels() * size * size)
            }
            Layer::Periodic { columns, .. } if input.is_image() || columns > depth => {
                return Err(format!("needs a table of at least {columns} columns"));
            }
            Layer::Periodic { columns, frequencies } => {
                let waves = columns.saturating_mul(frequencies);
                (
                    Shape::flat(if waves == 0 { 0 } else { waves.saturating_mul(2).saturating_add(depth) }),
                    waves,
                    0,
                )
            }
            Layer::Dropout { rate } if !(0.0..1.0).contains(&rate) => {
                return Err("needs a rate from 0 to below 1".into());
            }
            Layer::Relu | Layer::Silu | Layer::Tanh | Layer::Dropout { .. } => {
                return Ok(Self { shape: input, parameters: 0, activations: 0 });
            }
        };
        if shape.size() == 0 {
            return Err("has no outputs".into());
        }
        Ok(Self { shape, parameters, activations: footprint(shape).saturating_add(tables) })
    }
}
