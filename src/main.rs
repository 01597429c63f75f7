//! The robotsd program.

fn main() {}
