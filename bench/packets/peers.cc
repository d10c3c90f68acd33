// Other libraries' MACs alone: no parsing and no route lookup, and each AS's key is expanded in advance.
// A library that the build did not find has no rows.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <memory>

#include "bench/packets/case.hh"
#include "bench/packets/internet.hh"
#include "core/crypto/cmac.hh"

#if HAVE_IPSEC_MB
#include <intel-ipsec-mb.h>
#endif
#if HAVE_NETTLE
#include <nettle/umac.h>
#endif

namespace passgate::bench {
namespace {

// A buffer holds as many bytes as Passport's MAC covers in IPv4, then the tag, then the number of its key.
constexpr size_t kMessageSize = 48;
constexpr size_t kKeyNumberOffset = kMessageSize + kBlockSize;
// Slow peers take fewer packets in a round, still several for each key.
constexpr size_t kSlowShare = 4;

uint32_t key_number(const uint8_t* buffer) { return load_raw<uint32_t>(buffer + kKeyNumberOffset); }

void make_messages(Packets& packets, size_t keys) {
  Random random(4);
  for (size_t number = 0; number < packets.size(); number++) {
    uint8_t* buffer = packets.buffer(number);
    for (size_t at = 0; at < kKeyNumberOffset; at += 8) store64(buffer + at, random());
    store_raw<uint32_t>(buffer + kKeyNumberOffset, random() % keys);
  }
}

// A sample of the tags, against those of our own kernel.
void check_cmacs(Packets& packets, size_t count) {
  auto cmac = Cmac::make(AesKernel::fastest);
  for (size_t number = count - 1; number < count; number -= 1000) {
    const uint8_t* buffer = packets.buffer(number);
    Block key = Internet::key(key_number(buffer), false);
    CmacJob job{{}, &key, nullptr, 0, kMessageSize / kBlockSize, {}, {}};
    std::copy_n(buffer, kMessageSize, job.message);
    cmac->run(job);
    require(std::equal(job.tag.begin(), job.tag.end(), buffer + kMessageSize), "a tag is wrong");
  }
}

#if HAVE_IPSEC_MB
class MultiBuffer {
 public:
  explicit MultiBuffer(size_t keys) : manager_(alloc_mb_mgr(0), free_mb_mgr), keys_(keys) {
    IMB_MGR* manager = manager_.get();
    init_mb_mgr_auto(manager, nullptr);
    require(imb_get_errno(manager) == 0, "ipsec-mb does not run on this processor");
    for (size_t number = 0; number < keys; number++) {
      Key& key = keys_[number];
      Key unused;
      IMB_AES_KEYEXP_128(manager, Internet::key(number, false).data(), key.rounds, unused.rounds);
      IMB_AES_CMAC_SUBKEY_GEN_128(manager, key.rounds, key.first.data(), key.second.data());
    }
  }

  // With `ahead`, the key of the packet that many places on is prefetched.
  size_t run(Packets& packets, size_t ahead) {
    IMB_MGR* manager = manager_.get();
    for (size_t number = 0; number < packets.size(); number++) {
      if (ahead > 0 && number + ahead < packets.size()) {
        const Key& coming = keys_[key_number(packets.buffer(number + ahead))];
        for (size_t at = 0; at < sizeof(Key); at += 64)
          __builtin_prefetch(reinterpret_cast<const char*>(&coming) + at);
      }
      describe(*IMB_GET_NEXT_JOB(manager), packets.buffer(number));
      for (IMB_JOB* done = IMB_SUBMIT_JOB_NOCHECK(manager); done;) done = IMB_GET_COMPLETED_JOB(manager);
    }
    while (IMB_FLUSH_JOB(manager)) {
    }
    return packets.size();
  }

 private:
  struct alignas(16) Key {
    Block rounds[11];
    Block first, second;
  };

  void describe(IMB_JOB& job, uint8_t* buffer) const {
    const Key& key = keys_[key_number(buffer)];
    job.cipher_mode = IMB_CIPHER_NULL;
    job.cipher_direction = IMB_DIR_ENCRYPT;
    job.chain_order = IMB_ORDER_HASH_CIPHER;
    job.hash_alg = IMB_AUTH_AES_CMAC;
    job.src = buffer;
    job.hash_start_src_offset_in_bytes = 0;
    job.msg_len_to_hash_in_bytes = kMessageSize;
    job.u.CMAC._key_expanded = key.rounds;
    job.u.CMAC._skey1 = key.first.data();
    job.u.CMAC._skey2 = key.second.data();
    job.auth_tag_output = buffer + kMessageSize;
    job.auth_tag_output_len_in_bytes = kBlockSize;
  }

  std::unique_ptr<IMB_MGR, void (*)(IMB_MGR*)> manager_;
  HugeVector<Key> keys_;
};

void add_multi_buffer(Bench& bench, const char* name, size_t keys, size_t ahead) {
  Packets& packets = bench.packets;
  auto library = std::make_shared<MultiBuffer>(keys);
  bench.cases.push_back({name, [=, &packets] { make_messages(packets, keys); },
                         [=, &packets] { return library->run(packets, ahead); },
                         [&packets] { check_cmacs(packets, packets.size()); }});
}
#endif

#if HAVE_NETTLE
void add_umac(Bench& bench) {
  Packets& packets = bench.packets;
  auto keys = std::make_shared<std::vector<umac64_ctx>>();
  auto tag = [](umac64_ctx& key, const uint8_t* buffer, uint8_t* out) {
    umac64_set_nonce(&key, 8, buffer);
    umac64_update(&key, kMessageSize, buffer);
    umac64_digest(&key, UMAC64_DIGEST_SIZE, out);
  };
  auto prepare = [=, &bench] {
    while (keys->size() < bench.internet.ases().size()) {
      Block key = Internet::key(keys->size(), false);
      umac64_set_key(&keys->emplace_back(), key.data());
    }
    make_messages(bench.packets, keys->size());
  };
  auto run = [=, &packets] {
    for (size_t number = 0; number < packets.size() / kSlowShare; number++) {
      uint8_t* buffer = packets.buffer(number);
      tag((*keys)[key_number(buffer)], buffer, buffer + kMessageSize);
    }
    return packets.size() / kSlowShare;
  };
  auto check = [=, &packets] {
    const uint8_t* buffer = packets.buffer(packets.size() / kSlowShare - 1);
    umac64_ctx key;
    umac64_set_key(&key, Internet::key(key_number(buffer), false).data());
    uint8_t expected[UMAC64_DIGEST_SIZE];
    tag(key, buffer, expected);
    require(std::equal(expected, std::end(expected), buffer + kMessageSize), "a tag is wrong");
  };
  bench.cases.push_back({"nettle-umac", prepare, run, check});
}
#endif

void add_openssl_cmac(Bench& bench) {
  using Context = std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)>;
  Packets& packets = bench.packets;
  auto keys = std::make_shared<std::vector<Context>>();
  auto prepare = [=, &bench] {
    std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> cmac(EVP_MAC_fetch(nullptr, "CMAC", nullptr), EVP_MAC_free);
    char cipher[] = "AES-128-CBC";
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string("cipher", cipher, 0),
                               OSSL_PARAM_construct_end()};
    while (keys->size() < bench.internet.ases().size()) {
      Block key = Internet::key(keys->size(), false);
      EVP_MAC_CTX* context = keys->emplace_back(EVP_MAC_CTX_new(cmac.get()), EVP_MAC_CTX_free).get();
      require(context && EVP_MAC_init(context, key.data(), key.size(), parameters), "OpenSSL has no CMAC");
    }
    make_messages(bench.packets, keys->size());
  };
  auto run = [=, &packets] {
    for (size_t number = 0; number < packets.size() / kSlowShare; number++) {
      uint8_t* buffer = packets.buffer(number);
      EVP_MAC_CTX* context = (*keys)[key_number(buffer)].get();
      EVP_MAC_init(context, nullptr, 0, nullptr);
      EVP_MAC_update(context, buffer, kMessageSize);
      size_t written = 0;
      EVP_MAC_final(context, buffer + kMessageSize, &written, kBlockSize);
    }
    return packets.size() / kSlowShare;
  };
  bench.cases.push_back(
      {"openssl-cmac", prepare, run, [&packets] { check_cmacs(packets, packets.size() / kSlowShare); }});
}

// The FPAC paper's point of comparison. One key, set up once, and one message that stays in the cache.
void add_hmac(Bench& bench) {
  constexpr size_t kSize = 1024, kCount = 30'000;
  constexpr Block kKey{1};
  Packets& packets = bench.packets;
  auto tag = std::make_shared<Block>();
  auto run = [=, &packets] {
    std::unique_ptr<HMAC_CTX, void (*)(HMAC_CTX*)> context(HMAC_CTX_new(), HMAC_CTX_free);
    require(context && HMAC_Init_ex(context.get(), kKey.data(), kKey.size(), EVP_md5(), nullptr),
            "OpenSSL has no MD5");
    for (size_t i = 0; i < kCount; i++) {
      HMAC_Init_ex(context.get(), nullptr, 0, nullptr, nullptr);
      HMAC_Update(context.get(), packets.buffer(0), kSize);
      HMAC_Final(context.get(), tag->data(), nullptr);
    }
    return kCount;
  };
  auto check = [=, &packets] {
    Block expected{};
    HMAC(EVP_md5(), kKey.data(), kKey.size(), packets.buffer(0), kSize, expected.data(), nullptr);
    require(*tag == expected, "the tag is wrong");
  };
  bench.cases.push_back({"hmac-md5-1024", [] {}, run, check});
}

}  // namespace

void add_peers(Bench& bench) {
#if HAVE_IPSEC_MB
  size_t keys = bench.internet.ases().size();
  add_multi_buffer(bench, "ipsec-mb-cmac", keys, 0);
  add_multi_buffer(bench, "ipsec-mb-cmac-prefetched", keys, 16);
  add_multi_buffer(bench, "ipsec-mb-cmac-one-key", 1, 0);
#endif
#if HAVE_NETTLE
  add_umac(bench);
#endif
  add_openssl_cmac(bench);
  add_hmac(bench);
}

}  // namespace passgate::bench
