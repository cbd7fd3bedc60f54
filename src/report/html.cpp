#include "report/html.h"

#include <fmt/format.h>

#include "grille/report/console.h"

namespace grille::report {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text, true)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

std::string html_page(std::string_view title, std::string_view body) {
  constexpr std::string_view style = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1b2330; background: #fff; max-width: 64em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em } h2 { font-size: 1.2em; margin-top: 1.8em } h3 { font-size: 1em; margin: 0 }
.good { color: #17663a } .bad { color: #b3261e } .note { color: #566072 }
.card { border: 1px solid #d8dde6; border-left: 4px solid #b3261e; border-radius: 4px; padding: .8em 1em; margin: 1em 0 }
.card p { margin: .4em 0 } .hazard { border-left-color: #b7791f }
.tokens { white-space: pre-wrap } .target { background: #cfe8d6 } .pad { background: #e3e7ee; font-style: italic }
.boundary { border-left: 3px solid #1d4e89; margin: 0 .3em } .gap { margin: 0 .5em; font-style: italic }
pre { background: #f4f6f9; padding: .7em; overflow-x: auto; font-size: 13px }
.panels { display: flex; flex-wrap: wrap; gap: 1.5em }
figure { margin: 0; flex: 1 1 14em; max-width: 26em } figure svg { width: 100%; height: auto }
figure img { width: 100% } figcaption { font-size: 13px; color: #566072 }
.small figure { flex: 0 1 11em } .wide figure { flex-basis: 20em; max-width: 31em }
.legend span { white-space: nowrap; margin-right: 1em; display: inline-block }
.wrap td { white-space: normal; vertical-align: top; min-width: 7em } summary { cursor: pointer }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25em 1em .25em 0; border-bottom: 1px solid #e3e7ee; white-space: nowrap }
.panels details { flex-basis: 100%; margin-top: -1em } .tiny { gap: .8em; margin: .6em 0 } .tiny figure { flex: 0 1 8em }
.differences { display: grid; grid-template-columns: fit-content(40%) minmax(8em, 1fr) auto; column-gap: 1em; font-variant-numeric: tabular-nums }
.differences h3 { grid-column: 1 / -1; margin-top: .7em } .differences svg { width: 100%; height: 1.7em; stroke: #0072b2; stroke-width: 2; fill: #0072b2 }
.differences .zero { stroke: #566072; stroke-width: 1 } .differences .open { fill: #fff }
.results table { display: grid; grid-template-columns: repeat(8, auto) } .results tbody, .results tr { display: contents }
.results td:first-child { grid-column: 1 / -1; border: 0; font-weight: bold; margin-top: .6em; white-space: normal }
.results th:first-child, .results td:first-child:empty { display: none }
.results td:nth-child(2), .results td:last-child { white-space: normal; min-width: 6em }
@media (max-width: 40em) {
  th, td { font-size: 13px; padding-right: .6em } th { white-space: normal; overflow-wrap: normal }
  .small figure { flex-basis: 44% } .tiny figure { flex-basis: 30% }
  .differences { grid-template-columns: 1fr auto; grid-auto-flow: dense } .differences svg { grid-column: 1 / -1 }
}
@media (max-width: 60em) {
  .results table, .results tbody { display: block }
  .results tr { display: flex; flex-wrap: wrap; border-bottom: 1px solid #e3e7ee; padding: .25em 0 }
  .results th, .results td { border: 0; padding: 0 .8em 0 0; white-space: normal } .results td:empty { display: none }
  .results tr:first-child { display: none } .results td:nth-child(2) { font-weight: 600; min-width: 0 }
  .results td:nth-child(5)::before { content: "difference " } .results td:nth-child(7)::before { content: "p " }
  .results td:nth-child(8)::before { content: "Holm " } .results td::before { color: #566072 }
  .results td:first-child { flex-basis: 100% } .results td:last-child { font-style: italic }
}
)";
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>{}</title>\n"
      "<style>{}</style>\n</head>\n<body>\n{}</body>\n</html>\n",
      escape_markup(title), style, body);
}

}  // namespace grille::report
