//! The table as an SVG chart: a panel of bars for each load.

use std::fmt::Write;
use std::path::Path;

use super::results::{Results, RowResults};
use crate::measure::Cost;
use crate::proxy::Peer;
use crate::{Result, figure};

const COLUMNS: usize = 2;
const MARGIN: usize = 20;
const HEADING_HEIGHT: usize = 68;
const PANEL_WIDTH: usize = 420;
const PANEL_HEIGHT: usize = 124;
const LINE_HEIGHT: usize = 20;
const NAME_WIDTH: f64 = 90.0;
const LONGEST_BAR: f64 = 220.0;

const STYLE: &str = "\
svg{font:13px system-ui,'Segoe UI',Helvetica,Arial,sans-serif;--page:#fff;--ink:#1f2328;--soft:#59636e;--ours:#0969da;--peer:#afb8c1}
@media(prefers-color-scheme:dark){svg{--page:#0d1117;--ink:#e6edf3;--soft:#9198a1;--ours:#4493f8;--peer:#484f58}}
text{fill:var(--ink)}.page{fill:var(--page)}.title{font-weight:600}.soft{fill:var(--soft);font-weight:400}
.ours{fill:var(--ours)}.peer{fill:var(--peer)}";

pub fn redraw(results: &Path, svg: &Path) -> Result<()> {
    let json = std::fs::read(results).map_err(|error| format!("cannot read {}: {error}", results.display()))?;
    crate::save(svg, &draw(&serde_json::from_slice(&json)?)?)
}

pub fn draw(results: &Results) -> Result<String> {
    // Every proxy that streams has a peak of next to nothing, which makes no picture.
    let rows: Vec<&RowResults> = results.rows.iter().filter(|row| row.cost != Cost::PeakMemory).collect();
    let width = 2 * MARGIN + COLUMNS * PANEL_WIDTH;
    let height = MARGIN + HEADING_HEIGHT + rows.len().div_ceil(COLUMNS) * PANEL_HEIGHT;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" role="img">
<title>The cost of kafgate and of other proxies, by load</title>
<style>{STYLE}</style>
<rect class="page" width="{width}" height="{height}" rx="6"/>
<text class="title" x="{MARGIN}" y="30" font-size="16">What each proxy costs
<tspan class="soft" font-size="13" dx="6">Shorter is better. Medians; each peer has its best settings.</tspan></text>
<text class="soft" x="{MARGIN}" y="50">{machine}</text>
"#,
        machine = results.machine.split(';').next().unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;"),
    );
    for (index, row) in rows.into_iter().enumerate() {
        let (x, y) = (MARGIN + index % COLUMNS * PANEL_WIDTH, MARGIN + HEADING_HEIGHT + index / COLUMNS * PANEL_HEIGHT);
        writeln!(svg, r#"<g transform="translate({x} {y})">{}</g>"#, panel(row)?)?;
    }
    Ok(svg + "</svg>\n")
}

fn panel(row: &RowResults) -> Result<String> {
    let ours = row.ours().map(|cost| ("kafgate".to_owned(), cost, "ours", String::new()));
    let peer_bar = |peer: Peer| {
        row.best_of(peer).map(|best| (peer.to_string(), best.cost, "peer", format!("{}×", figure(best.ratio))))
    };
    let bars: Vec<_> = ours.into_iter().chain(Peer::ALL.into_iter().filter_map(peer_bar)).collect();
    let highest = bars.iter().map(|bar| bar.1).fold(f64::MIN_POSITIVE, f64::max);

    let (title, unit) = (&row.title, row.cost.unit());
    let mut svg = format!(r#"<text class="title">{title}<tspan class="soft" dx="8">{unit}</tspan></text>"#);
    for (line, (name, cost, class, ratio)) in (1..).zip(bars) {
        let (y, length) = (line * LINE_HEIGHT + 2, (cost / highest * LONGEST_BAR).max(1.0));
        write!(
            svg,
            r#"
<text y="{y}">{name}</text><rect class="{class}" x="{NAME_WIDTH}" y="{top}" width="{length:.1}" height="14" rx="2"/>
<text x="{end:.1}" y="{y}">{value}<tspan class="soft" dx="6">{ratio}</tspan></text>"#,
            top = y - 12,
            end = NAME_WIDTH + length + 6.0,
            value = figure(cost),
        )?;
    }
    Ok(svg)
}
