<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="1">
  <testsuite name="comparison" tests="1" failures="0" errors="0" skipped="1">
    <properties>
      <property name="id" value=""></property>
    </properties>
    <testcase classname="comparison" name="unpaired">
      <skipped message="No verdict: these results were not run together. The candidate is better, with output throughput +50.0% (confidence interval +44.8% to +55.4%); but it is worse on TTFT +100.0%. These launches were not run together, so an interval covers only how launches vary within each side. It does not cover what else differs between the sides: the day, the host, its temperature and other load, or the requests drawn. Answers were not compared."></skipped>
    </testcase>
  </testsuite>
</testsuites>
