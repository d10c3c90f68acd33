// A reservation's token bucket, in billionths of a bit. A meter could not follow the packets' own times.

struct bucket_t {
    bit<32> at;
    bit<64> name;  // a bucket that was kept for another starts full
    bit<64> rate;  // bits per second
    bit<32> burst; // bytes
}

const bit<128> TOKENS_PER_BYTE = 8000000000;

control FpacPolicer(inout metadata_t meta, in bucket_t bucket, in bit<32> bytes) {
    register<bit<256>, bit<32>>(FPAC_WINDOWS) buckets;  // the name, the latest time, and the tokens

    action spend() {
        bit<256> cell;
        buckets.read(cell, bucket.at);
        bit<128> capacity = (bit<128>)bucket.burst * TOKENS_PER_BYTE;
        bit<128> cost = (bit<128>)bytes * TOKENS_PER_BYTE;
        bit<128> tokens = capacity;
        nanoseconds_t latest = 0;
        if (cell[255:192] == bucket.name) {
            latest = cell[191:128];
            tokens = cell[127:0];
        }
        if (meta.time > latest) {
            tokens = tokens + (bit<128>)(meta.time - latest) * (bit<128>)bucket.rate;
            latest = meta.time;
        }
        if (tokens > capacity) { tokens = capacity; }
        if (tokens < cost) {
            meta.reason = Reason.fpac_over_rate;
        } else {
            tokens = tokens - cost;
        }
        buckets.write(bucket.at, bucket.name ++ latest ++ tokens);
    }

    apply { spend(); }
}
