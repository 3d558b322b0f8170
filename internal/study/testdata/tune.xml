<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0">
  <testsuite name="&lt;img src=x&gt;|=B[a](b)" tests="1" failures="0" errors="0" skipped="0">
    <properties>
      <property name="id" value="s0"></property>
    </properties>
    <testcase classname="&lt;img src=x&gt;|=B[a](b)" name="tune">
      <system-out>The winner is &#34;&lt;img src=x&gt;|=B[a](b)/n=2,v=b&#34;. In a fresh experiment, &lt;img src=x&gt;|=B[a](b)/n=2,v=b is 4.0% faster than base &lt;img src=x&gt;|=B[a](b) on end-to-end latency (confidence interval 3.8% to 4.3%).&#xA;Mean end-to-end latency fell by 20.1 ms: time after the first token −12.1 ms, time to the first token −8.0 ms.&#xA;Study &lt;img src=x&gt;|=B[a](b) (tune, s0): 26 launches in 4 steps.&#xA;&#xA;Caveats&#xA;- 2 of the 4 candidates failed or missed a limit, and left the search; the details say why.&#xA;&#xA;Next step&#xA;- Switch to the winner&#39;s settings. To check its other metrics first: orchestrator report e4 --verbose</system-out>
    </testcase>
  </testsuite>
</testsuites>
