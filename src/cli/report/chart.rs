//! Bar charts as inline SVG. Widths are percentages, so a chart fits any page while its text keeps its size.

use super::rows::number;
use crate::cli::html::Html;

/// The top of the plot, and its height, in pixels.
const TOP: f64 = 20.0;
const HEIGHT: f64 = 150.0;
/// The height of a horizontal bar with its label.
const ROW_HEIGHT: usize = 36;

/// The permits and refusals of a day or a month.
pub struct Stack {
    pub label: String,
    pub permitted: i64,
    pub refused: i64,
}

pub struct Bar {
    pub label: &'static str,
    pub count: i64,
}

/// Stacked columns, from the first to the last.
pub fn over_time(html: &mut Html, stacks: &[Stack]) {
    let highest = stacks.iter().map(|stack| stack.permitted + stack.refused).max().unwrap_or(0);
    let top = round_up(highest);
    let bottom = TOP + HEIGHT;
    html.markup(r#"<figure><figcaption><span class="permitted">Permitted</span>"#);
    html.markup(r#"<span class="refused">Refused</span></figcaption>"#);
    html.open("svg", &[("height", &(bottom + 22.0)), ("role", &"img"), ("aria-label", &"Requests over time")]);
    for count in [0, top / 2, top] {
        let y = bottom - HEIGHT * count as f64 / top as f64;
        html.open("line", &[("x2", &"100%"), ("y1", &y), ("y2", &y)]).close("line");
        html.open("text", &[("y", &(y - 4.0))]).text(number(count)).close("text");
    }

    // The counts of the axis stand in the first 14%.
    let step = (86.0 / stacks.len() as f64).min(12.0);
    let left = |index: usize| 14.0 + step * index as f64;
    for (index, stack) in stacks.iter().enumerate() {
        let mut y = bottom;
        for (class, count) in [("permitted", stack.permitted), ("refused", stack.refused)] {
            // Even one request among millions shows.
            let height = (HEIGHT * count as f64 / top as f64).ceil();
            y -= height;
            let x = percent(left(index));
            let width = percent(step * 0.8);
            html.open("rect", &[("class", &class), ("x", &x), ("y", &y), ("width", &width), ("height", &height)]);
            html.element("title", format_args!("{}: {} {class}", stack.label, number(count))).close("rect");
        }
    }
    let y = bottom + 17.0;
    if let Some(first) = stacks.first() {
        html.open("text", &[("x", &percent(left(0))), ("y", &y)]).text(&first.label).close("text");
    }
    if let [_, .., last] = stacks {
        // After only a few columns, the last label stands apart so as not to meet the first.
        let x = percent((left(stacks.len()) - step * 0.2).max(60.0));
        html.open("text", &[("x", &x), ("y", &y), ("text-anchor", &"end")]).text(&last.label).close("text");
    }
    html.close("svg").close("figure");
}

/// Horizontal bars, each as long as its share of all.
pub fn shares(html: &mut Html, title: &str, bars: &[Bar]) {
    let total: i64 = bars.iter().map(|bar| bar.count).sum();
    html.markup("<figure>");
    html.open("svg", &[("height", &(bars.len() * ROW_HEIGHT)), ("role", &"img"), ("aria-label", &title)]);
    for (index, bar) in bars.iter().enumerate() {
        let y = index * ROW_HEIGHT + 12;
        let share = 100.0 * bar.count as f64 / total as f64;
        html.open("text", &[("y", &y)]).text(bar.label).close("text");
        html.open("text", &[("x", &"100%"), ("y", &y), ("text-anchor", &"end")]);
        html.text(format_args!("{} ({share:.1}%)", number(bar.count))).close("text");
        let width = percent(share.max(0.3));
        html.open("rect", &[("class", &"permitted"), ("y", &(y + 5)), ("width", &width), ("height", &10)])
            .close("rect");
    }
    html.close("svg").close("figure");
}

fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

/// A round and even number that is at least `count`.
fn round_up(count: i64) -> i64 {
    let unit = (10_u64.pow(count.max(1).ilog10()) / 5).max(2);
    count.max(1).unsigned_abs().next_multiple_of(unit) as i64
}
