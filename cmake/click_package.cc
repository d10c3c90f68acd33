// Click calls this once it has loaded the package.
extern "C" int init_module() {
  click_provide("passgate");
  return 0;
}
