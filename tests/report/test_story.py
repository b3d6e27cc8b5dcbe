from squall.report.story import story_lines
from squall.report.terminal import as_plain
from tests.support import function, run, sam

CODE = """
tries = []
def handler(event, context):
    tries.append(1)
    print("at last" if len(tries) == 3 else "not yet")
    raise ValueError
"""


def test_an_attempt_like_the_one_before_takes_one_line(tmp_path):
    ran = run(tmp_path, sam(Worker=function(InlineCode=CODE)), {"load": {"to": "Worker"}})
    text = as_plain(story_lines(ran.result.explained[0]))
    assert text.count("the same calls and logs as before") == 1
    assert (text.count("START"), text.count("not yet"), text.count("at last")) == (2, 1, 1)
