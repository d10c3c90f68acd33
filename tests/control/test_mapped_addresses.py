"""A machine's address means the same in its IPv4-mapped form, in every setting that names one."""

import pytest
from pydantic import ValidationError

from passgate.control.config import BgpConfig, FpacConfig, MetricsConfig, SharingConfig
from passgate.control.piskes.config import PiskesConfig

SERVER = {"credentials": "/a", "repository": "/b", "listen": ["127.0.0.1"]}


def tables(mark, length):
    one, other = f"{mark}192.0.2.1", f"{mark}192.0.2.2"
    piskes = {
        "nat": [{"inside": f"{mark}10.0.0.0/{length}", "outside": one}],
        "delegate": [{"address": other, "protocols": ["dns"]}],
    }
    return {
        BgpConfig: {"address": one, "local_address": other},
        FpacConfig: {"siblings": [one]},
        MetricsConfig: {"address": one},
        SharingConfig: {"credentials": "/a", "address": one, "generator": one, "followers": [other]},
        PiskesConfig: SERVER | piskes,
    }


@pytest.mark.parametrize("kind", tables("", 8))
def test_both_forms_give_the_same_settings(kind):
    assert kind.model_validate(tables("::ffff:", 104)[kind]) == kind.model_validate(tables("", 8)[kind])


def test_the_other_form_cannot_cancel_a_delegates_token():
    guarded = {"address": "192.0.2.1", "protocols": ["dns"], "token_file": "/token"}
    unguarded = {"address": "::ffff:192.0.2.1", "protocols": ["dns"]}
    with pytest.raises(ValidationError, match=r"192\.0\.2\.1 is listed already"):
        PiskesConfig.model_validate(SERVER | {"delegate": [guarded, unguarded]})


def test_the_mapped_form_does_not_pass_for_ipv6():
    with pytest.raises(ValidationError, match="must be an IPv6 address"):
        BgpConfig.model_validate({"address": "::1", "local_address": "::ffff:127.0.0.2"})
