//! The contents of `zipfctl report`, and its terminal and HTML forms.

mod charts;
mod data;
mod html;
mod impact;
mod impact_charts;
mod impact_text;
mod password_details;
mod recommendation;
mod summary_text;
mod tables;
mod terminal;

pub use data::{PolicyAnalysis, ReportData};
pub use html::render_html;
pub use impact::{ListProjection, PasswordSampler, measure_site_impact};
pub use password_details::PasswordDetails;
pub use terminal::render_text;
