// Every limit of the pipeline. The Python package reads the numbers from this file.
// bmv2 takes a table's memory when it loads the pipeline, about 90 bytes for each entry that it may hold.

// Ports
const int PORTS = 256;
const int CPU_PORT = 510;
const int PORT_PREFIXES = 4096;
const int EXCHANGE_MEMBERS = 4096;
const int LOCAL_ADDRESSES = 1024;

// The parser
const int VLAN_TAGS = 8;
const int OPTION_WORDS = 15;      // all IPv4 options, or the first 64 bytes of a hop-by-hop header
const int EXTENSION_HEADERS = 4;  // routing and destination-options headers before a Fragment header

// Passport
const int ROUTES = 262144;
const int PEERS = 32768;
const int CUSTOMERS = 16384;
const int CONFIRMATION_CELLS = 65536;
const int CONFIRMATION_PROBES = 16;

// Replay suppression
const int WINDOW_CELLS = 65536;   // at most half of them are used
const int FILTER_BLOCKS = 524288; // in all filters together

// FPAC
const int RESERVATIONS = 4096;
const int FPAC_WINDOWS = 8192;    // a reservation takes two for each sender
