import json
import re
from datetime import date

import numpy as np
from django import forms

from registry.plots import Plot


def test_a_plots_data_is_valid_json_and_its_text_stays_text():
    rows = [{"name": "</script><b>NaN", "value": np.float32("nan")}, {"name": date(2024, 2, 1), "value": np.int64(3)}]
    plot = Plot("Title", {"mark": "bar"}, rows, {"name": "<i>", "value": "Value"})

    [text] = re.findall(r">([^<]*)</script>$", plot.as_script())

    assert json.loads(text)["spec"]["data"]["values"] == [
        {"name": "</script><b>NaN", "value": None},
        {"name": "2024-02-01", "value": 3},
    ]
    assert not {"<b>", "<i>"} & set(re.findall("<[a-z]>", plot.as_table()))


def test_a_forms_error_summary_links_to_each_faulty_field():
    class Form(forms.Form):
        name = forms.CharField(help_text="<b>")
        answer = forms.ChoiceField(choices=[(0, "No")], widget=forms.RadioSelect)

    html = str(Form({}))

    assert re.findall('href="#([^"]+)"', html) == ["id_name", "id_answer_0"]
    assert all(f'id="{target}"' in html for target in ("id_name", "id_answer_0", "id_name_error", "id_name_helptext"))
    assert "<b>" not in html
