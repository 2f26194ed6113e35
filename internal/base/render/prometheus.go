package render

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/spark-remote/spark-remote/report"
)

// Prometheus writes the text format, without timestamps, as node_exporter's textfile collector needs.
func Prometheus(v View) []byte {
	g := gauges{prometheus.NewRegistry(), map[string]*prometheus.GaugeVec{}}
	for _, result := range v.Results {
		g.addTarget(v, result)
	}
	families, _ := g.registry.Gather() // The registry holds only our own gauges.
	var out bytes.Buffer
	for _, family := range families {
		expfmt.MetricFamilyToText(&out, family)
	}
	return out.Bytes()
}

// withoutPassingSamples keeps the failures, so that an alert does not start its count again at each run.
func withoutPassingSamples(metrics []byte) []byte {
	passing := regexp.MustCompile(`(?m)^spark_remote_(ready\{.*\} 1|check_status\{.*\} 0)\n`)
	return passing.ReplaceAll(metrics, nil)
}

type gauges struct {
	registry *prometheus.Registry
	byName   map[string]*prometheus.GaugeVec
}

func (g gauges) set(name, help string, value float64, labels prometheus.Labels) {
	if g.byName[name] == nil {
		options := prometheus.GaugeOpts{Namespace: "spark_remote", Name: name, Help: help}
		g.byName[name] = prometheus.NewGaugeVec(options, slices.Collect(maps.Keys(labels)))
		g.registry.Register(g.byName[name])
	}
	if gauge, err := g.byName[name].GetMetricWith(labels); err == nil {
		gauge.Set(value)
	}
}

// addCause says where a target stands, and what stopped its doctor. Alerts group by these.
func (g gauges) addCause(result report.Result) {
	var via []string
	if result.Identity != nil {
		via = result.Identity.Via
	}
	g.set("target_info", "1, with the target's tags and jump hosts.", 1, prometheus.Labels{
		"target": result.Target, "tags": strings.Join(result.Tags, ","), "via": strings.Join(via, ","),
	})
	if err := result.Error; err != nil && err.Code != report.CheckFailed && err.Code != report.NoFindings {
		g.set("error", "1 while an error stops the target's doctor. hop is the jump host at fault, if any.", 1,
			prometheus.Labels{"target": result.Target, "code": string(err.Code), "hop": err.Hop})
	}
}

func (g gauges) addTarget(v View, result report.Result) {
	ready := 0.0
	if result.Error == nil {
		ready = 1
	}
	target := prometheus.Labels{"target": result.Target}
	g.set("ready", "1 if the target's latest doctor passed, else 0.", ready, target)
	g.addCause(result)
	ended := v.Time
	if result.LatestDoctor != nil {
		ended = result.LatestDoctor.Time
	} else if v.Command == "status" {
		return
	}
	g.set("doctor_timestamp_seconds", "When the latest doctor ended.", float64(ended.UnixMilli())/1000, target)
	g.set("doctor_duration_seconds", "How long the latest doctor took.", float64(result.DurationMS)/1000, target)

	// Where an id occurs twice, the gravest comes last and stands.
	gravestLast := func(a, b report.Check) int { return gravity(b.Status) - gravity(a.Status) }
	checks := slices.SortedStableFunc(slices.Values(result.Checks), gravestLast)
	for _, check := range checks {
		labels := prometheus.Labels{"target": result.Target, "check": check.ID}
		g.set("check_status", "0 pass, 1 warn, 2 fail, 3 skip.", statusNumber(check.Status), labels)
		for _, measure := range check.Measures {
			help := "What a check measured: " + strings.ReplaceAll(measure.Name, "_", " ") + "."
			g.set(measure.Name, help, measure.Value, labels)
		}
	}
}

func statusNumber(status report.Status) float64 {
	switch status {
	case report.Pass:
		return 0
	case report.Warn:
		return 1
	case report.Skip:
		return 3
	}
	return 2
}
