<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0">
  <testsuite name="" tests="1" failures="0" errors="0" skipped="0">
    <properties>
      <property name="id" value="s0"></property>
    </properties>
    <testcase classname="" name="bisect">
      <system-out>The culprit is 2. In a fresh experiment, 2 (&lt;img src=x&gt;|=B[a](b)\x1b[2J) is 10.2% slower than 1 on end-to-end latency (confidence interval 9.9% to 10.6%). That explains all of the +10.0% between the good end (0) and the bad end (4).&#xA;Mean end-to-end latency rose by 51.0 ms: time after the first token +30.6 ms, time to the first token +20.4 ms.&#xA;Study  (bisect, s0): 40 launches in 4 steps.&#xA;&#xA;Next step&#xA;- Fix or revert 2. To see what it changed in the server: orchestrator explain e4&#xA;- Read the confirmation in full: orchestrator report e4</system-out>
    </testcase>
  </testsuite>
</testsuites>
