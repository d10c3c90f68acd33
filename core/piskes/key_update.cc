#include "core/piskes/key_update.hh"

#include "core/passport/table_text.hh"
#include "core/script.hh"

namespace passgate::piskes {
namespace {

uint32_t parse_second(std::string_view word) { return parse_number(word, 0, UINT32_MAX, "a Unix time"); }

template <typename Name>
void claim(std::set<Name>& added, const Name& name, size_t held, size_t limit, const char* what) {
  if (!added.count(name)) check_room(held + added.size(), limit, what);
  added.insert(name);
}

}  // namespace

void KeyUpdate::stage(std::string_view text) {
  try {
    run_script(text, [&](std::string_view command, const Words& words) { stage_line(command, words); });
  } catch (...) {
    abort();
    throw;
  }
}

void KeyUpdate::stage_line(std::string_view command, const Words& arguments) {
  if (command == "secret") {
    if (arguments.size() != 4) throw InputError("'secret' takes PROTOCOL BEGIN END HEX");
    add(passport::kNoAs, passport::kNoAs, arguments.data());
  } else if (command == "key") {
    if (arguments.size() != 6) throw InputError("'key' takes ISSUER SUBJECT PROTOCOL BEGIN END HEX");
    Asn issuer = passport::parse_asn(arguments[0]);
    Asn subject = passport::parse_asn(arguments[1]);
    if (issuer != state_.as && subject != state_.as) throw InputError("neither of the key's ASes is ours");
    add(issuer, subject, arguments.data() + 2);
  } else if (command == "expire") {
    staged_.expire = parse_second(only_argument(command, arguments));
  } else if (command == "clear") {
    check_clear(arguments, !staged_.clear && staged_.changes.empty());
    staged_.clear = true;
  } else {
    throw InputError(quoted(command) + " is not 'secret', 'key', 'expire' or 'clear'");
  }
}

void KeyUpdate::add(AsId issuer, AsId subject, const std::string_view* words) {
  bool is_secret = issuer == passport::kNoAs;
  Protocol protocol = parse_number(words[0], 0, UINT16_MAX, "a protocol number");
  Epoch epoch{parse_second(words[1]), parse_second(words[2])};
  if (epoch.end <= epoch.begin) throw InputError("an epoch must end after it begins");
  Block key = parse_key(is_secret ? "secret" : "key", words[3]);

  check_room(staged_.changes.size(), kMaxChanges, "changes in one commit");
  const KeyStore empty(state_.as);
  const KeyStore& held = staged_.clear ? empty : state_.keys.live();
  if (is_secret && held.secrets(protocol).empty()) {
    claim(staged_.new_protocols, protocol, held.all_secrets().size(), KeyStore::kMaxProtocols, "protocols");
  } else if (!is_secret && !held.has_keys({issuer, subject, protocol})) {
    claim(staged_.new_pairs, {issuer, subject, protocol}, held.pair_count(), KeyStore::kMaxPairs, "pairs");
  }
  staged_.changes.push_back({issuer, subject, protocol, epoch, key});
}

KeyStore KeyUpdate::draft(const KeyStore& store) const {
  KeyStore changed(state_.as);
  for (const Change& change : staged_.changes) {
    if (change.issuer == passport::kNoAs) {
      if (!staged_.clear) changed.copy_once(change.protocol, store);
      changed.set(change.protocol, change.epoch, SecretValue{change.key});
    } else {
      KeyStore::Name name{change.issuer, change.subject, change.protocol};
      if (!staged_.clear) changed.copy_once(name, store);
      changed.set(name, change.epoch, AsAsKey{change.key});
    }
  }
  return changed;
}

void KeyUpdate::commit(const std::function<void()>& along) {
  if (!staged_.clear && !staged_.expire && staged_.changes.empty()) return along();
  try {
    state_.keys.write([&](KeyStore& store, const KeyStore* done) {
      KeyStore changed = draft(store);
      if (!done) along();
      if (staged_.clear) store.clear();
      store.adopt(changed);
      if (staged_.expire) store.expire(staged_.expire);
    });
  } catch (...) {
    abort();
    throw;
  }
  abort();
}

// Member by member, since even an empty deque takes memory.
void KeyUpdate::abort() {
  staged_.clear = false;
  staged_.expire = 0;
  staged_.changes.clear();
  staged_.new_protocols.clear();
  staged_.new_pairs.clear();
}

}  // namespace passgate::piskes
