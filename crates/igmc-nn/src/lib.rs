//! Small neural networks, fast.

pub mod random;
mod shape;

pub use shape::Shape;
