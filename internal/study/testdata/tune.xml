<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0">
  <testsuite name="&lt;img src=x&gt;|=B[a](b)" tests="1" failures="0" errors="0" skipped="0">
    <properties>
      <property name="id" value="s0"></property>
    </properties>
    <testcase classname="&lt;img src=x&gt;|=B[a](b)" name="tune">
      <system-out>confirmed: &lt;img src=x&gt;|=B[a](b)/n=2,v=b is 4.0% faster than base &lt;img src=x&gt;|=B[a](b) on e2e (3.8% to 4.3%)&#xA;e2e −20 ms: after the first token −12, before the first token −8.&#xA;tune &lt;img src=x&gt;|=B[a](b) (s0): 26 launches in 4 steps.&#xA;&#xA;Next step&#xA;- the confirmation in full: orchestrator report e4</system-out>
    </testcase>
  </testsuite>
</testsuites>
