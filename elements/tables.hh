// What the elements that hold tables share: loading a file, and changing a table with memory to spare.
#pragma once

#include <click/config.h>
#include <click/error.hh>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "arguments.hh"
#include "core/huge_pages.hh"
#include "core/script.hh"

CLICK_DECLS

// `attempt` for staging and committing. Under a memory cap, a change must not take what packets need after
// it. If it fails, `abort` discards what is staged.
template <typename Action, typename Abort>
int attempt_change(ErrorHandler* errh, Action action, Abort abort) {
  constexpr size_t kSpareBytes = 16 << 20;
  int result = attempt(errh, [&] {
    passgate::HugeArray<char> spare(kSpareBytes);  // mapped, and never touched
    action();
  });
  if (result < 0) abort();
  return result;
}

// Hands the file's text to `stage` in pieces of whole lines.
template <typename Stage>
void stage_file(const char* path, Stage stage) {
  constexpr size_t kMaxLine = 1 << 20, kMaxFile = size_t{1} << 31;
  std::ifstream file(path);
  std::string buffer(kMaxLine, 0);
  for (size_t held = 0, lines = 0, total = 0; !file.eof();) {
    file.read(&buffer[held], static_cast<std::streamsize>(kMaxLine - held));
    if (!file && !file.eof()) throw passgate::InputError(std::strerror(errno));
    std::string_view text(buffer.data(), held + file.gcount());
    std::string_view whole = file.eof() ? text : text.substr(0, text.rfind('\n') + 1);
    if (whole.empty() && !file.eof()) throw passgate::LineError(lines + 1, "a line is limited to 1 MiB");
    if ((total += whole.size()) > kMaxFile) throw passgate::InputError("a table's file is limited to 2 GiB");
    try {
      stage(whole);
    } catch (const passgate::LineError& error) {
      throw error.after(lines);
    }
    lines += std::count(whole.begin(), whole.end(), '\n');
    held = text.size() - whole.size();
    std::memmove(buffer.data(), buffer.data() + whole.size(), held);
  }
}

// An empty path names no file.
template <typename Stage>
int load_table(const String& path, ErrorHandler* errh, Stage stage) {
  if (path.empty()) return 0;
  return attempt(
      errh, [&] { stage_file(path.c_str(), stage); }, path.c_str() + std::string(": "));
}

CLICK_ENDDECLS
