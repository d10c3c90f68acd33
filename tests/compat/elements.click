// Each element with the fewest arguments that it takes. Add elements, and never change one.
require(passgate);

myPassportState :: PassportState(64500);
myReplayFilter :: ReplayFilter(myPassportState);
Idle -> myCaptureCheck :: CaptureCheck() -> Discard;
Idle -> myLinkControl :: LinkControl(in) -> Discard; myLinkControl[1] -> Discard;
Idle -> myPassportClassify :: PassportClassify(myPassportState) -> Discard; myPassportClassify[1] -> Discard;
Idle -> myPassportRepair :: PassportRepair(myPassportState) -> Discard;
Idle -> myPassportSourceCheck :: PassportSourceCheck(myPassportState) -> Discard;
Idle -> myPassportStamp :: PassportStamp(myPassportState) -> Discard;
Idle -> myPassportStrip :: PassportStrip(myPassportState) -> Discard;
Idle -> myPassportVerify :: PassportVerify(myPassportState, NEIGHBOR 64501) -> Discard;

myFpacState :: FpacState();
Idle -> myFpacClassify :: FpacClassify(myFpacState) -> Discard;
Idle -> myFpacStamp :: FpacStamp(myFpacState) -> Discard;
Idle -> myFpacStrip :: FpacStrip(myFpacState) -> Discard;

myPiskesState :: PiskesState(64500);
Idle -> myDnsGuard :: DnsGuard(myPiskesState) -> Discard; myDnsGuard[1] -> Discard;
Idle -> myDnsSign :: DnsSign(myDnsGuard) -> Discard;
Idle -> myPiskesHostStamp :: PiskesHostStamp(myPiskesState, HOSTS 10.1.0.0/16, PEERS 10.2.0.0/16) -> Discard;
Idle -> myPiskesHostVerify :: PiskesHostVerify(myPiskesState, HOSTS 10.1.0.0/16, PEERS 10.2.0.0/16) -> Discard;
Idle -> myPiskesIcmpCheck :: PiskesIcmpCheck(myPiskesState) -> Discard;
Idle -> myPiskesIcmpScreen :: PiskesIcmpScreen(10.1.0.1) -> Discard;
Idle -> myPiskesIcmpSign :: PiskesIcmpSign(myPiskesState, LOCAL 10.1.0.1) -> Discard;

myCLLState :: CLLState(AUTHORITY ca.pub, KEY host.key);
Idle -> myCLLReceive :: CLLReceive(myCLLState) -> Discard; myCLLReceive[1] -> Discard;
Idle -> myCLLSend :: CLLSend(myCLLState) -> Discard; myCLLSend[1] -> Discard;
Idle -> myCLLSort :: CLLSort(myCLLState) -> Discard; myCLLSort[1] -> Discard;

myCounterFloodState :: CounterFloodState();
Idle -> myCounterFloodReceive :: CounterFloodReceive(myCounterFloodState) -> Discard;
Idle -> myCounterFloodSend :: CounterFloodSend(myCounterFloodState) -> Discard;

myPuzzleBeacons :: PuzzleBeacons();
Idle -> myPuzzleGuard :: PuzzleGuard(PORTS 53) -> Discard;
Idle -> myPuzzleSolver :: PuzzleSolver(PORTS 53) -> Discard;
Idle -> myPuzzleAlerts :: PuzzleAlerts(myPuzzleSolver) -> Discard;
Idle -> myPacketSink :: PacketSink();
