<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="1" skipped="0">
  <testsuite name="&lt;img src=x&gt;|=B[a](b)" tests="1" failures="0" errors="1" skipped="0">
    <properties>
      <property name="id" value=""></property>
    </properties>
    <testcase classname="&lt;img src=x&gt;|=B[a](b)" name="history">
      <error type="invalid" message="The latest runs are broken. The latest 1 run gave no figure; of 7 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J), it was invalid: \n\n&lt;img src=x&gt;|=B[a](b); suspect, not confirmed: TTFT +29.8%, worse, in lane &lt;img src=x&gt;|=B[a](b) of &lt;img src=x&gt;|=B[a](b) on &lt;img src=x&gt;|=B[a](b), from run 6 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J).">The latest runs are broken. The latest 1 run gave no figure; of 7 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J), it was invalid: &#xA;&#xA;&lt;img src=x&gt;|=B[a](b); suspect, not confirmed: TTFT +29.8%, worse, in lane &lt;img src=x&gt;|=B[a](b) of &lt;img src=x&gt;|=B[a](b) on &lt;img src=x&gt;|=B[a](b), from run 6 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J).&#xA;History of &lt;img src=x&gt;|=B[a](b): 7 points in 1 series.&#xA;&#xA;Why&#xA;- Lane &lt;img src=x&gt;|=B[a](b): experiment 7 gave no point: it was invalid: &#xA;&#xA;&lt;img src=x&gt;|=B[a](b).&#xA;&#xA;Next step&#xA;- Read what went wrong: orchestrator report 7&#xA;- Confirm the suspect, which runs the candidate of 6 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J) against that of 3 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J).</error>
    </testcase>
  </testsuite>
</testsuites>
