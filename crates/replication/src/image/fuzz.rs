use proptest::collection::vec;
use proptest::prelude::*;
use rowrelay_fuzz::{bytes, check};
use rowrelay_schema::Schema;

use super::*;
use crate::charset::Charset;
use crate::layout::Field;

fn layout(are_json: impl Iterator<Item = bool>) -> Layout {
    let field = |is_json| Field {
        name: String::new(),
        column: rowrelay_schema::Column::new(String::new(), String::new(), None, None),
        stored: match is_json {
            true => Stored::Json { prefix: 1 },
            false => Stored::Text { prefix: 1, charset: Charset::Utf8, width: 0 },
        },
    };
    let schema = Schema::new("t".parse().unwrap(), Vec::new(), Vec::new());
    Layout { fields: are_json.map(field).collect(), key_places: Vec::new(), schema, row_end: None }
}

fn bitmap(bits: impl Iterator<Item = bool>) -> Vec<u8> {
    let byte = |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
    Vec::from_iter(bits).chunks(8).map(byte).collect()
}

#[derive(Debug)]
struct Column {
    is_json: bool,
    logged: bool,
    edited: bool,
    value: Option<Vec<u8>>,
}

fn columns() -> impl Strategy<Value = Vec<Column>> {
    let column = (any::<[bool; 3]>(), proptest::option::of(vec(any::<u8>(), 0..4)));
    vec(
        column.prop_map(|([is_json, logged, edited], value)| Column {
            is_json,
            logged,
            edited,
            value,
        }),
        1..20,
    )
}

#[test]
fn each_cell_of_an_image_is_found_among_nulls_gaps_and_edits() {
    check((columns(), any::<bool>()), |(columns, partial)| {
        let logged = || columns.iter().filter(|column| column.logged);
        let mut data = Vec::new();
        if partial {
            data.push(1);
            let json = columns.iter().filter(|column| column.is_json);
            data.extend(bitmap(json.map(|column| column.edited)));
        }
        data.extend(bitmap(logged().map(|column| column.value.is_none())));
        for value in logged().filter_map(|column| column.value.as_ref()) {
            data.push(value.len() as u8);
            data.extend(value);
        }
        let expected = columns.iter().map(|column| match &column.value {
            _ if !column.logged => Cell::Unknown,
            None => Cell::Null,
            Some(edits) if partial && column.is_json && column.edited => Cell::Edits(edits),
            Some(value) => Cell::Bytes(value),
        });
        let layout = layout(columns.iter().map(|column| column.is_json));
        let logged: Vec<_> = columns.iter().map(|column| column.logged).collect();
        let mut rest = &data[..];
        let image = Image::read(&mut rest, &layout, &logged, partial).unwrap();
        assert!(image.0.into_iter().eq(expected) && rest.is_empty());
    });
}

#[test]
fn any_bytes_give_a_cell_for_each_column_or_no_image() {
    let flags = || vec(any::<bool>(), 0..6);
    check((flags(), flags(), any::<bool>(), bytes()), |(are_json, logged, partial, data)| {
        let layout = layout(are_json.into_iter());
        if let Some(image) = Image::read(&mut &data[..], &layout, &logged, partial) {
            assert_eq!(image.0.len(), layout.fields.len());
        }
    });
}
