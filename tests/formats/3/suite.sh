echo '<testsuite>'
seq -f '<testcase name="t%g"/>' 210
echo "<testcase name='changing'>$(grep -q bad "$PREFIX/state" && echo '<failure/>')</testcase></testsuite>"
