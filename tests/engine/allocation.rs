#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use robotsd::formats::robots::{Agent, Robots};
use robotsd::formats::url::Target;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_check_allocates_nothing() {
    let rules: String =
        (0..50).map(|number| format!("Disallow: /shop{number}\nAllow: /*?page{number}=*x$\n")).collect();
    let (robots, agent) =
        (Robots::parse(format!("User-agent: *\n{rules}").as_bytes()), Agent::parse("OwlBot").unwrap());
    let long = format!("https://example.com/shop7/{}?page7=x", "a".repeat(500));
    let before = ALLOCATIONS.get();
    let lines = ["https://example.com/shop7", &long]
        .map(|url| robots.for_agent(&agent).check(&Target::parse(url).unwrap()).rule().map(|rule| rule.line));
    assert!(before > 0 && ALLOCATIONS.get() == before);
    assert_eq!(lines, [Some(16), Some(17)]);
}
