<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="1" skipped="0">
  <testsuite name="&lt;img src=x&gt;|=B[a](b)" tests="1" failures="0" errors="1" skipped="0">
    <properties>
      <property name="id" value=""></property>
    </properties>
    <testcase classname="&lt;img src=x&gt;|=B[a](b)" name="history">
      <error type="invalid" message="The latest runs are broken. The latest run, 7 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J), gave no figure: it was invalid: \n\n&lt;img src=x&gt;|=B[a](b). TTFT in lane &lt;img src=x&gt;|=B[a](b) of &lt;img src=x&gt;|=B[a](b) on &lt;img src=x&gt;|=B[a](b) got worse from run 6 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J) onwards: +29.8%. That may be noise, until a fresh experiment confirms it.">The latest runs are broken. The latest run, 7 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J), gave no figure: it was invalid: &#xA;&#xA;&lt;img src=x&gt;|=B[a](b). TTFT in lane &lt;img src=x&gt;|=B[a](b) of &lt;img src=x&gt;|=B[a](b) on &lt;img src=x&gt;|=B[a](b) got worse from run 6 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J) onwards: +29.8%. That may be noise, until a fresh experiment confirms it.&#xA;History of &lt;img src=x&gt;|=B[a](b): 7 runs.&#xA;&#xA;Why&#xA;- Lane &lt;img src=x&gt;|=B[a](b): experiment 7 gave no figure: it was invalid: &#xA;&#xA;&lt;img src=x&gt;|=B[a](b).&#xA;&#xA;Next step&#xA;- Read what went wrong: orchestrator report 7&#xA;- Test the change, by measuring the candidates of runs 3 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J) and 6 (branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J) against each other: orchestrator history &#39;&lt;img src=x&gt;|=B[a](b)&#39; --label &#39;branch=&lt;img src=x&gt;|=B[a](b)\x1b[2J&#39; --confirm</error>
    </testcase>
  </testsuite>
</testsuites>
