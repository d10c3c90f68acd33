// What the elements that hold tables share: loading a file, and reporting the core's errors through Click.
#pragma once

#include <click/config.h>
#include <click/error.hh>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "arguments.hh"

CLICK_DECLS

// Runs `action`, and turns an InputError into a Click error that starts with `context`.
template <typename Action>
int attempt(ErrorHandler* errh, Action action, const std::string& context = "") {
  try {
    action();
    return 0;
  } catch (const passgate::InputError& error) {
    return errh->error("%s%s", context.c_str(), error.what());
  }
}

// Hands the file's text to `stage`. An empty path names no file.
template <typename Stage>
int load_table(const String& path, ErrorHandler* errh, Stage stage) {
  if (path.empty()) return 0;
  auto load = [&] {
    std::ifstream file(path.c_str());
    std::string text;
    for (std::string line; std::getline(file, line);) text.append(line).append("\n");
    if (!file.eof()) throw passgate::InputError(std::strerror(errno));
    stage(text);
  };
  return attempt(errh, load, path.c_str() + std::string(": "));
}

CLICK_ENDDECLS
