-- Wireshark dissectors for the Passport shim, the FPAC option and the BGP key attribute.
--
--     tshark -X lua_script:passgate.lua -r capture.pcap -V
--
-- The layouts are those of docs/wire-format.md and docs/fpac.md. No key is at hand, so no MAC is checked.
-- Bits are read with TvbRange:bitfield, because Wireshark's versions of Lua share no bit operators.

local DEFAULT_PROTOCOL, DEFAULT_ATTRIBUTE_TYPE = 253, 255
local MAX_SLOTS, FINISHED = 32, 255
local HOP_BY_HOP = 0
local NO_NEXT_HEADER = 59
local FIXED_HEADER = { [4] = 20, [6] = 40 }
local ENCAPSULATED = { [4] = 4, [6] = 41 }

local ip_protocols = DissectorTable.get("ip.proto")
local data = Dissector.get("data")

-- Gives a protocol its fields, and a `malformed` note for whatever a router would refuse.
local function declare(name, description, fields)
  local proto = Proto(name, description)
  local malformed = ProtoExpert.new(name .. ".malformed", "Malformed", expert.group.MALFORMED,
    expert.severity.ERROR)
  proto.fields, proto.experts = fields, { malformed }
  return proto, function(item, cause) item:add_proto_expert_info(malformed, "Malformed: " .. cause) end
end

local function is_routable(address)
  local first, second = address:byte(1, 2)
  if #address == 4 then
    return not (first == 0 or first == 127 or first >= 224 or (first == 169 and second == 254))
  end
  local unspecified_or_loopback = address:sub(1, 15) == ("\0"):rep(15) and address:byte(16) <= 1
  return not (unspecified_or_loopback or first == 0xff or (first == 0xfe and second >= 0x80 and second < 0xc0))
end

local function is_zero(range) return range:raw() == ("\0"):rep(range:len()) end

---------------------------------------------------------------------------------------------------- The shim

local NEXT_PROTOCOLS = {
  [1] = "ICMP", [4] = "IPv4", [6] = "TCP", [17] = "UDP", [41] = "IPv6", [43] = "IPv6 routing",
  [44] = "IPv6 fragment", [58] = "ICMPv6", [59] = "none", [60] = "IPv6 destination options",
}

local shim = {
  version = ProtoField.uint8("passport.version", "Version", base.DEC, nil, 0xc0),
  demoted = ProtoField.bool("passport.demoted", "Demoted (D)", 8, nil, 0x20),
  parity = ProtoField.uint8("passport.parity", "Source's parity (P)", base.DEC, nil, 0x10),
  has_sequence = ProtoField.bool("passport.has_sequence", "Has a sequence number (S)", 8, nil, 0x08),
  tunnel = ProtoField.bool("passport.tunnel", "Tunnel mode (T)", 8, nil, 0x04),
  full_payload = ProtoField.bool("passport.full_payload", "MAC covers the full payload (F)", 8, nil, 0x02),
  may_fragment = ProtoField.bool("passport.may_fragment", "DF was clear (M)", 8, nil, 0x01),
  count = ProtoField.uint8("passport.count", "Slot count"),
  index = ProtoField.uint8("passport.index", "Slot index"),
  finished = ProtoField.bool("passport.finished", "Finished"),
  next = ProtoField.uint8("passport.next", "Next protocol"),
  stamper = ProtoField.uint32("passport.stamper", "Stamper", base.DEC, nil, 0xfc000000),
  counter = ProtoField.uint32("passport.counter", "Nonce counter", base.DEC, nil, 0x03ffffff),
  sequence = ProtoField.uint32("passport.sequence", "Sequence number"),
  mac = ProtoField.bytes("passport.mac", "Destination MAC"),
  slot = ProtoField.bytes("passport.slot", "Slot"),
  cut_short = ProtoField.none("passport.cut_short", "The quote or the capture ends inside the shim"),
}
local passport, malformed_shim = declare("passport", "Passport shim", shim)
passport.prefs.protocol = Pref.uint("IP protocol", DEFAULT_PROTOCOL, "The shim's IP protocol number")
passport.prefs.attribute_type =
  Pref.uint("BGP attribute type", DEFAULT_ATTRIBUTE_TYPE, "The type code of the BGP key attribute")

local ip_version, ipv4_header, ipv6_header = Field.new("ip.version"), Field.new("ip"), Field.new("ipv6")
local ipv6_hop_by_hop = Field.new("ipv6.hopopts")

local function latest(field)
  local all = { field() }
  return all[#all]
end

-- What the shim's rules need of the IP header that was dissected last: the one just before the shim.
local function outer_header()
  if latest(ip_version).value == 4 then
    local header = latest(ipv4_header).range
    return { family = 4, source = header(12, 4):raw(), protocol = header(9, 1):uint(),
             fragment = header(6, 2):bitfield(2, 14) ~= 0 }
  end
  local header = latest(ipv6_header).range
  local protocol = header(6, 1):uint()
  if protocol == HOP_BY_HOP then protocol = latest(ipv6_hop_by_hop).range(0, 1):uint() end
  return { family = 6, source = header(8, 16):raw(), protocol = protocol,
           payload_length = header(4, 2):uint() }
end

local function checksum_holds(header)
  local sum = 0
  for at = 0, header:len() - 2, 2 do sum = sum + header(at, 2):uint() end
  return sum % 0xffff == 0
end

-- The inner packet's addresses and protocol, if `rest` is exactly one sound packet of the family.
local function sound_packet(rest, family)
  if rest:len() < FIXED_HEADER[family] or rest:bitfield(0, 4) ~= family then return nil end
  if family == 4 then
    local size = 4 * rest:bitfield(4, 4)
    if size < 20 or size > rest:len() or rest(2, 2):uint() ~= rest:len() then return nil end
    if not checksum_holds(rest(0, size)) then return nil end
    return rest(12, 4):raw(), rest(16, 4):raw(), rest(9, 1):uint()
  end
  local length, protocol = rest(4, 2):uint(), rest(6, 1):uint()
  if 40 + length ~= rest:len() or (length == 0 and protocol ~= 59) then return nil end
  if protocol == HOP_BY_HOP then
    if length < 8 or 8 + 8 * rest(41, 1):uint() > length then return nil end
    protocol = rest(40, 1):uint()
  end
  return rest(8, 16):raw(), rest(24, 16):raw(), protocol
end

local function tunnel_flaw(tvb, size, outer)
  local source, destination, protocol
  if size < tvb:len() then source, destination, protocol = sound_packet(tvb(size), outer.family) end
  if not source then return "the tunnel does not hold exactly one sound packet" end
  if source ~= outer.source then return "the inner source differs from the outer one" end
  if not (is_routable(source) and is_routable(destination)) then return "an inner address is not routable" end
  if protocol == outer.protocol then return "the inner packet claims a shim" end
end

local function header_flaw(header, outer)
  if outer.fragment then return "the packet was fragmented after stamping" end
  if header.index > header.count and header.index ~= FINISHED then return "the index is past the slots" end
  if header.next == outer.protocol then return "another shim follows" end
  if outer.family == 6 and header.next == HOP_BY_HOP then return "a hop-by-hop header follows" end
  if not header.tunnel and outer.payload_length == header.size and header.next ~= NO_NEXT_HEADER then
    return "the next header is missing"
  end
  if header.tunnel and header.next ~= ENCAPSULATED[outer.family] then
    return "the tunnel's next protocol is not the outer family"
  end
end

local function read_header(tvb)
  local first, count = tvb(0, 1), tvb(1, 1):uint()
  local header = {
    demoted = first:bitfield(2) == 1, has_sequence = first:bitfield(4) == 1, tunnel = first:bitfield(5) == 1,
    count = count, index = tvb(2, 1):uint(), next = tvb(3, 1):uint(), slot_size = count == 1 and 8 or 4,
  }
  header.mac_at = header.has_sequence and 12 or 8
  header.size = header.mac_at + 8 + count * header.slot_size
  return header
end

local function summary(header)
  local words = { header.tunnel and "tunnel mode" or "shim mode" }
  words[2] = header.index == FINISHED and "finished"
    or string.format("%d of %d slots checked", header.index, header.count)
  if header.demoted then words[3] = "demoted" end
  return table.concat(words, ", ")
end

-- Adds the fields that are there: a quote may end anywhere.
local function add_fields(tvb, item, header)
  local function add(field, at, size, note)
    if at + size > tvb:len() then return end
    local added = item:add(field, tvb(at, size))
    if note then added:append_text(" (" .. note .. ")") end
  end
  local function mac_note(at, used)
    if used then return "used" end
    return at < tvb:len() and "verifier's parity " .. tvb(at, 1):bitfield(0) or nil
  end
  local finished = header.index == FINISHED
  for _, name in ipairs { "demoted", "parity", "has_sequence", "tunnel", "full_payload", "may_fragment" } do
    add(shim[name], 0, 1)
  end
  add(shim.count, 1, 1)
  add(shim.index, 2, 1)
  item:add(shim.finished, tvb(2, 1), finished):set_generated()
  add(shim.next, 3, 1, NEXT_PROTOCOLS[header.next])
  add(shim.stamper, 4, 4)
  add(shim.counter, 4, 4)
  if header.has_sequence then add(shim.sequence, 8, 4) end
  add(shim.mac, header.mac_at, 8, mac_note(header.mac_at, finished))
  for slot = 0, header.count - 1 do
    local at = header.mac_at + 8 + slot * header.slot_size
    add(shim.slot, at, header.slot_size, mac_note(at, not finished and slot < header.index))
  end
end

-- Returns the header, unless the payload cannot be found.
local function dissect_shim(tvb, item, outer, quoted)
  local function ends_before(size)
    if size <= tvb:len() then return false end
    if quoted or size <= tvb:reported_len() then
      item:add(shim.cut_short)
    else
      malformed_shim(item, "the packet ends inside the shim")
    end
    return true
  end
  if tvb:len() >= 1 then
    item:add(shim.version, tvb(0, 1))
    if tvb(0, 1):bitfield(0, 2) ~= 1 then return malformed_shim(item, "the version is not 1") end
  end
  if ends_before(4) then return end
  local header = read_header(tvb)
  if header.count > MAX_SLOTS then
    item:add(shim.count, tvb(1, 1))
    return malformed_shim(item, "there are more than " .. MAX_SLOTS .. " slots")
  end
  item:append_text(", " .. summary(header))
  add_fields(tvb, item, header)
  if ends_before(header.size) then return end
  item:set_len(header.size)
  local whole = not quoted and tvb:len() == tvb:reported_len()
  local flaw = header_flaw(header, outer) or (header.tunnel and whole and tunnel_flaw(tvb, header.size, outer))
  if flaw then malformed_shim(item, flaw) end
  return header
end

function passport.dissector(tvb, pinfo, tree)
  local outer = outer_header()
  -- Behind any other IPv6 extension header, routers take the protocol number for payload.
  if outer.protocol ~= pinfo.match_uint then return data:call(tvb, pinfo, tree) end
  pinfo.cols.protocol = "Passport"
  local header = dissect_shim(tvb, tree:add(passport, tvb()), outer, pinfo.in_error_pkt)
  if not header then
    pinfo.cols.info = "Unreadable shim"
    return
  end
  -- The fence keeps the payload's dissector from clearing this.
  pinfo.cols.info = "[" .. summary(header) .. "] "
  pinfo.cols.info:fence()
  if header.size == tvb:len() then return end
  local payload = tvb(header.size):tvb()
  if header.next == outer.protocol then return data:call(payload, pinfo, tree) end
  -- The payload's dissector reports its own trouble, which would come back here as a Lua error.
  pcall(ip_protocols.try, ip_protocols, header.next, payload, pinfo, tree)
end

local bound_protocol = DEFAULT_PROTOCOL
ip_protocols:add(bound_protocol, passport)

function passport.prefs_changed()
  local wanted = passport.prefs.protocol
  if wanted > 255 then
    return report_failure("passport.protocol: " .. wanted .. " is not an IP protocol number, 0 to 255")
  end
  ip_protocols:remove(bound_protocol, passport)
  bound_protocol = wanted
  ip_protocols:add(bound_protocol, passport)
end

--------------------------------------------------------------------------------------------- The FPAC option

local OPTION_TYPE = 30
local PROFILES = { [24] = "aes", [16] = "blowfish" }

local code = {
  version = ProtoField.uint16("fpac.version", "Version", base.DEC, nil, 0xc000),
  epoch = ProtoField.uint16("fpac.epoch", "Epoch", base.DEC, nil, 0x2000),
  number = ProtoField.uint16("fpac.number", "Reservation", base.DEC, nil, 0x1fff),
  profile = ProtoField.string("fpac.profile", "Profile"),
  nonce = ProtoField.bytes("fpac.nonce", "Nonce X"),
  block = ProtoField.bytes("fpac.block", "Block Z"),
}
local fpac = Proto("fpac", "FPAC code")
fpac.fields = code

-- The type is an experimental one, so an option of another length or version is somebody else's.
local function dissect_code(option, tree)
  local profile = PROFILES[option:len()]
  if not profile or option(0, 1):uint() ~= OPTION_TYPE or option(2, 2):bitfield(0, 2) ~= 1 then return false end
  local word = option(2, 2)
  local item = tree:add(fpac, option)
  item:append_text(string.format(", reservation %d, epoch %d", word:bitfield(3, 13), word:bitfield(2)))
  item:add(code.profile, option(1, 1), profile):set_generated()
  item:add(code.version, word)
  item:add(code.epoch, word)
  item:add(code.number, word)
  item:add(code.nonce, option(4, 4))
  item:add(code.block, option(8))
  return true
end

-- A header's code is the first, before the end of the list or a malformed option.
local function find_code(header, family, tree)
  local at = family == 4 and 20 or 2
  local padding = family == 4 and 1 or 0
  while at + 1 < header:len() do
    local kind, size = header(at, 1):uint(), 1
    if kind ~= padding then
      size = header(at + 1, 1):uint() + (family == 6 and 2 or 0)
      if kind == 0 or size < 2 or at + size > header:len() or dissect_code(header(at, size), tree) then return end
    end
    at = at + size
  end
end

-- Wireshark lets no dissector register for an IPv6 option or a BGP attribute, so this one and the next run
-- after all others. They add their trees at the end of the packet's.
function fpac.dissector(_, _, tree)
  for family, field in pairs { [4] = ipv4_header, [6] = ipv6_hop_by_hop } do
    for _, header in ipairs { field() } do
      -- The range of a header that the capture cut short cannot be taken.
      local whole, range = pcall(function() return header.range end)
      if whole and range then find_code(range, family, tree) end
    end
  end
end
register_postdissector(fpac)

------------------------------------------------------------------------------------------- The BGP attribute

local MAGIC, ATTRIBUTE_SIZE = "PGKY\1", 100

local key = {
  version = ProtoField.uint8("passport_key.version", "Version"),
  has_old = ProtoField.bool("passport_key.has_old", "Has an old value", 8, nil, 0x02),
  parity = ProtoField.uint8("passport_key.parity", "Parity of the new value", base.DEC, nil, 0x01),
  as = ProtoField.uint32("passport_key.as", "AS"),
  serial = ProtoField.uint32("passport_key.serial", "Serial"),
  new = ProtoField.bytes("passport_key.new", "New public value"),
  old = ProtoField.bytes("passport_key.old", "Old public value"),
  endpoint4 = ProtoField.ipv4("passport_key.endpoint4", "IPv4 tunnel endpoint"),
  endpoint6 = ProtoField.ipv6("passport_key.endpoint6", "IPv6 tunnel endpoint"),
}
local passport_key, malformed_key = declare("passport_key", "Passport key attribute", key)
local path_attribute = Field.new("bgp.update.path_attribute")

local function dissect_key(value, tree)
  local item = tree:add(passport_key, value)
  item:add(key.version, value(4, 1))
  if value:len() < ATTRIBUTE_SIZE then
    return malformed_key(item, string.format("%d bytes, not %d", value:len(), ATTRIBUTE_SIZE))
  end
  item:append_text(string.format(", AS %d", value(8, 4):uint()))
  item:add(key.has_old, value(5, 1))
  item:add(key.parity, value(5, 1))
  item:add(key.as, value(8, 4))
  item:add(key.serial, value(12, 4)):append_text(os.date("! (%Y-%m-%d %H:%M:%S UTC)", value(12, 4):uint()))
  item:add(key.new, value(16, 32))
  if value(5, 1):bitfield(6) == 1 then item:add(key.old, value(48, 32)) end
  for _, endpoint in ipairs { { key.endpoint4, value(80, 4) }, { key.endpoint6, value(84, 16) } } do
    local field, address = endpoint[1], endpoint[2]
    if not is_zero(address) then
      local added = item:add(field, address)
      if not is_routable(address:raw()) then malformed_key(added, "the endpoint is not routable") end
    end
  end
end

function passport_key.dissector(_, _, tree)
  for _, found in ipairs { path_attribute() } do
    local whole, attribute = pcall(function() return found.range end)
    if whole and attribute and attribute:len() >= 3 + #MAGIC then
      local start = 3 + attribute:bitfield(3) -- Extended Length takes a second byte
      local value = attribute(start)
      if attribute(1, 1):uint() == passport.prefs.attribute_type and value:raw():sub(1, #MAGIC) == MAGIC then
        dissect_key(value, tree)
      end
    end
  end
end
register_postdissector(passport_key)
