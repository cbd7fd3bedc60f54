#include "grille/report/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <memory>

#include "offered/core/utf8.h"

namespace grille::report {
namespace {

using Clock = std::chrono::steady_clock;

class Console {
 public:
  explicit Console(std::FILE* stream) : stream_(stream), is_terminal_(isatty(fileno(stream)) != 0) {}
  ~Console() { end_line(); }
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  void warn(const std::string& message) {
    end_line();
    write("warning: " + printable(message) + "\n");
  }

  void progress(const Progress& report) {
    const Clock::time_point now = Clock::now();
    if (report.task != task_ || report.done < first_done_) {
      end_line();
      task_ = report.task;
      first_done_ = report.done;
      started_ = last_shown_ = now;
      shown_ = false;
    }
    const bool finished = report.done == report.total;
    const bool is_download = report.unit == Progress::Unit::bytes && report.total >= 100'000;
    const double wait = is_terminal_ ? (shown_ ? 0.1 : 0.5) : 10;
    if (finished ? shown_ || is_download : seconds(now - last_shown_) >= wait) {
      const std::string line =
          describe(report, seconds(now - started_)) + (report.detail.empty() ? "" : ", " + report.detail);
      write(is_terminal_ ? "\r" + line + "\033[K" : line + "\n");
      line_open_ = is_terminal_;
      shown_ = true;
      last_shown_ = now;
    }
    if (finished) {
      end_line();
      task_.clear();
    }
  }

 private:
  static double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

  std::string describe(const Progress& report, double elapsed) const {
    const auto amount = [&](int64_t count) {
      return report.unit == Progress::Unit::bytes ? fmt::format("{:.1f} MB", static_cast<double>(count) / 1e6)
                                                  : std::to_string(count);
    };
    std::string line = printable(report.task) + ": " + amount(report.done);
    if (report.total == 0) return line;
    line += fmt::format(" of {} ({}%)", amount(report.total), 100 * report.done / report.total);
    if (report.done == report.total) return line + fmt::format(" in {:.1f} s", elapsed);
    if (report.done == first_done_) return line;
    const double left = elapsed * static_cast<double>(report.total - report.done) /
                        static_cast<double>(report.done - first_done_);
    if (left >= 7200) return line + fmt::format(", {:.1f} h left", left / 3600);
    return line +
           (left >= 120 ? fmt::format(", {:.0f} min left", left / 60) : fmt::format(", {:.0f} s left", left));
  }

  void end_line() {
    if (line_open_) write("\n");
    line_open_ = false;
  }

  void write(const std::string& text) const {
    std::fputs(text.c_str(), stream_);
    std::fflush(stream_);
  }

  std::FILE* stream_;
  bool is_terminal_;
  std::string task_;
  int64_t first_done_ = 0;  // a download may resume
  Clock::time_point started_;
  Clock::time_point last_shown_;
  bool shown_ = false;
  bool line_open_ = false;
};

}  // namespace

Observer console_observer(std::FILE* stream) {
  const auto console = std::make_shared<Console>(stream);
  return {[console](const Progress& report) { console->progress(report); },
          [console](const std::string& message) { console->warn(message); }};
}

std::string printable(std::string_view text, bool keep_layout) {
  std::string safe;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool is_c1 =
        byte == 0xc2 && at + 1 < text.size() && (static_cast<unsigned char>(text[at + 1]) & 0xe0U) == 0x80U;
    if (byte == '\n' || byte == '\t' || byte == '\r') {
      safe += keep_layout && byte != '\r' ? text[at] : ' ';
    } else if (byte < 0x20 || byte == 0x7f || is_c1) {
      safe += "\uFFFD";
      if (is_c1) ++at;
    } else if (starts_with_bidi_control(text.substr(at, 3))) {
      safe += "\uFFFD";
      at += 2;
    } else {
      safe += text[at];
    }
  }
  return safe;
}

std::string shortened(const std::string& text, size_t bytes) {
  if (text.size() <= bytes + 3) return text;
  while (bytes > 0 && is_continuation(text[bytes])) --bytes;
  return text.substr(0, bytes) + "...";
}

}  // namespace grille::report
