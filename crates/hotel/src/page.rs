//! The page at `/`. It holds no data, and calls the API as any other client does.

pub(crate) const FILES: &[(&str, &str)] = &[
    ("/", include_str!("page/index.html")),
    ("/page/hotels.css", include_str!("page/hotels.css")),
    ("/page/address.js", include_str!("page/address.js")),
    ("/page/api.js", include_str!("page/api.js")),
    ("/page/complete.js", include_str!("page/complete.js")),
    ("/page/dom.js", include_str!("page/dom.js")),
    ("/page/draft.js", include_str!("page/draft.js")),
    ("/page/editor.js", include_str!("page/editor.js")),
    ("/page/fields.js", include_str!("page/fields.js")),
    ("/page/hotels.js", include_str!("page/hotels.js")),
    ("/page/outcomes.js", include_str!("page/outcomes.js")),
    ("/page/token.js", include_str!("page/token.js")),
    ("/page/views.js", include_str!("page/views.js")),
    ("/page/words.js", include_str!("page/words.js")),
];
