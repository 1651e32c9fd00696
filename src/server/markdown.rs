//! Markdown from a model, as HTML that can run no script and load nothing.

use std::fmt::Write;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::highlight::{self, Token};

static SANITISER: LazyLock<ammonia::Builder<'static>> = LazyLock::new(|| {
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .rm_tags(["img", "area", "map"])
        .url_schemes(["http", "https", "mailto"].into())
        .url_relative(ammonia::UrlRelative::Deny)
        .set_tag_attribute_value("a", "target", "_blank")
        .add_allowed_classes("span", ["comment", "string", "constant", "keyword", "name"]);
    sanitiser
});

pub(super) fn to_html(text: &str) -> String {
    let mut code: Option<(String, String)> = None;
    let events = highlight::markdown(text).filter_map(|event| match (event, &mut code) {
        (Event::Start(Tag::CodeBlock(kind)), _) => {
            code = Some((highlight::language(&kind), String::new()));
            None
        }
        (Event::Text(text), Some((_, code))) => {
            code.push_str(&text);
            None
        }
        (Event::End(TagEnd::CodeBlock), _) => {
            code.take().map(|(language, code)| Event::Html(code_html(&code, &language).into()))
        }
        // Models write `Vec<u8>` far more often than they mean a tag.
        (Event::Html(text) | Event::InlineHtml(text), _) => Some(Event::Text(text)),
        (Event::Start(Tag::HtmlBlock), _) => Some(Event::Start(Tag::Paragraph)),
        (Event::End(TagEnd::HtmlBlock), _) => Some(Event::End(TagEnd::Paragraph)),
        (Event::Start(Tag::Image { link_type, dest_url, title, id }), _) => {
            Some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        (Event::End(TagEnd::Image), _) => Some(Event::End(TagEnd::Link)),
        (event, _) => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    let html = html.replace(highlight::is_bidi_control, "\u{fffd}");
    SANITISER.clean(&html).to_string()
}

fn code_html(code: &str, language: &str) -> String {
    let mut html = String::from("<pre><code>");
    for (token, text) in highlight::tokens(code, language) {
        let text = ammonia::clean_text(text);
        let class = match token {
            Token::Plain => {
                html.push_str(&text);
                continue;
            }
            Token::Comment => "comment",
            Token::String => "string",
            Token::Constant => "constant",
            Token::Keyword => "keyword",
            Token::Name => "name",
        };
        let _ = write!(html, r#"<span class="{class}">{text}</span>"#);
    }
    html + "</code></pre>"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_images_become_links() {
        let html = to_html(
            "<script>x</script>\n\nA Vec<u8> ![i](https://example.com/i.png) [j](javascript:x)",
        );
        assert_eq!(
            html,
            "<p>&lt;script&gt;x&lt;/script&gt;\n</p>\n<p>A Vec&lt;u8&gt; \
             <a href=\"https://example.com/i.png\" target=\"_blank\" rel=\"noopener noreferrer\">i</a> \
             <a target=\"_blank\" rel=\"noopener noreferrer\">j</a></p>\n"
        );
    }

    #[test]
    fn code_is_highlighted() {
        assert_eq!(
            to_html("```rust\nlet a<b\n```"),
            "<pre><code><span class=\"keyword\">let</span> a&lt;b\n</code></pre>"
        );
    }
}
