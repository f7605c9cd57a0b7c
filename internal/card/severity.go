package card

import "strings"

// Severity ranks the labels that alerting rules commonly use.
type Severity uint8

// The severities. An unknown label ranks above a warning: a card must not look
// milder than it is.
const (
	Unlabelled Severity = iota
	Info
	Warning
	Serious
	Critical
)

// SeverityOf reads a label in any letter case.
func SeverityOf(label string) Severity {
	switch strings.ToLower(strings.TrimSpace(label)) {
	case "":
		return Unlabelled
	case "info", "information", "informational", "notice", "none", "low", "debug", "p3", "p4", "p5", "提示", "提醒", "通知", "信息":
		return Info
	case "warning", "warn", "minor", "medium", "p2", "警告", "一般", "次要":
		return Warning
	case "critical", "crit", "fatal", "emergency", "emerg", "page", "disaster", "p0", "sev0", "sev1", "严重", "紧急", "致命", "灾难":
		return Critical
	}
	return Serious
}
