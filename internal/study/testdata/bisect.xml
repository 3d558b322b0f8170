<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0">
  <testsuite name="" tests="1" failures="0" errors="0" skipped="0">
    <properties>
      <property name="id" value="s0"></property>
    </properties>
    <testcase classname="" name="bisect">
      <system-out>the culprit is 2 (&lt;img src=x&gt;|=B[a](b)\x1b[2J): it is 10.2% slower than 1 on e2e (9.9% to 10.6%), which explains all of the +10.0% from 0 to 4&#xA;e2e +51 ms: after the first token +31, before the first token +20.&#xA;bisect  (s0): 40 launches in 4 steps.&#xA;&#xA;Next step&#xA;- the confirmation in full: orchestrator report e4</system-out>
    </testcase>
  </testsuite>
</testsuites>
