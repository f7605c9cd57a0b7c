// Package console tests the console in Chromium, against the built binary and
// a simulated WeCom. Its tests need the build tag "system".
package console
