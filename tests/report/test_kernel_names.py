from wavesim.report.launch_tables import readable_names


def test_instances_of_a_template_get_names_that_tell_them_apart():
    long = "80" + "x" * 80
    expected = {
        "_ZN3lib4onlyILi4EEEvPf": "only",
        "_ZN3lib3sumILi64EfEEvPT0_": "sum<64, float>",
        "_ZN3lib3sumILi256ENS_4pairEEEvPT0_": "sum<256, pair>",
        "_ZN1a4copyEPf": "a::copy",
        "_ZN1b4copyEPf": "b::copy",
        "_Z4fillPf": "fill(float *)",
        "_Z4fillPi": "fill(int *)",
        f"_Z4scanI{long}Li1EEvv": "scan #1",
        f"_Z4scanI{long}Li2EEvv": "scan #2",
    }
    assert readable_names(expected) == expected
