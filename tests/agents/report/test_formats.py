from ahtenv_agents.evaluation.tables import TextTable
from ahtenv_agents.report.formats import to_csv, to_latex, to_markdown

TABLE = TextTable(["my_agent", "=1+1"], [["[a](b)|<i>_x_", r"\input{f} 5% ± $1"]])


def test_cells_stay_text():
    assert to_csv(TABLE).splitlines()[0] == "my_agent,'=1+1"
    assert to_markdown(TABLE).splitlines() == [
        "| my_agent | =1+1 |",
        "|---|--:|",
        r"| [a\](b)\|\<i\>\_x\_ | \\input{f} 5% ± \$1 |",
    ]
    assert to_latex(TABLE).splitlines()[4] == (
        r"{[}a{]}(b)\textbar{}\textless{}i\textgreater{}\_x\_ & \textbackslash{}input\{f\} 5\% $\pm$ \$1 \\"
    )
