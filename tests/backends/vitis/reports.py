"""A small synthesis report, invented in the shape that the tools write."""

LOOPS = """
<row>
  <TripCount>8</TripCount><Latency><range><min>16</min><max>896</max></range></Latency>
  <IterationLatency>2 ~ 112</IterationLatency>
  <col>
    <TripCount>undef</TripCount><Latency>110</Latency>
    <PipelineII>2</PipelineII><PipelineDepth>5</PipelineDepth>
  </col>
</row>"""


def sample(latency=900, top="blur", loops=LOOPS, more=""):
    return f"""<profile>
<ReportVersion><Version>2024.1</Version></ReportVersion>
<UserAssignments>
  <unit>ns</unit><Part>xc7z020-clg400-1</Part><TopModelName>{top}</TopModelName>
  <TargetClockPeriod>10.00</TargetClockPeriod>
</UserAssignments>
<PerformanceEstimates>
  <SummaryOfTimingAnalysis><EstimatedClockPeriod>7.25</EstimatedClockPeriod></SummaryOfTimingAnalysis>
  <SummaryOfOverallLatency>
    <Best-caseLatency>20</Best-caseLatency><Worst-caseLatency>{latency}</Worst-caseLatency>
    <Interval-min>21</Interval-min><Interval-max>undef</Interval-max>
  </SummaryOfOverallLatency>
  <SummaryOfLoopLatency>{loops}</SummaryOfLoopLatency>
</PerformanceEstimates>
<AreaEstimates>
  <Resources><BRAM_18K>300</BRAM_18K><DSP48E>3</DSP48E><FF>41</FF><LUT>5320</LUT></Resources>
  <AvailableResources>
    <BRAM_18K>280</BRAM_18K><DSP48E>220</DSP48E><FF>106400</FF><LUT>53200</LUT>
  </AvailableResources>
</AreaEstimates>{more}
</profile>"""
