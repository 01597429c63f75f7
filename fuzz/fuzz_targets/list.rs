//! Any bytes are a list of any kind that is read or refused, and each line is the start of one row at most.
#![no_main]

use robotsd::cli::list::{ListArgs, ListEvent, ListFormat, ListKind, RowPlace, read_rows};

libfuzzer_sys::fuzz_target!(|list: &[u8]| {
    for kind in [ListKind::Urls, ListKind::Visits, ListKind::Hosts] {
        for format in [None, Some(ListFormat::Lines), Some(ListFormat::Table)] {
            let mut last_line = 0;
            let _ = read_rows(list, kind, &ListArgs { format, column: Vec::new() }, &mut |event| {
                if let ListEvent::Row(RowPlace::Line(line), _) = event {
                    assert!(line > last_line);
                    last_line = line;
                }
                Ok(())
            });
        }
    }
});
