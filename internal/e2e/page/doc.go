// Package page tests the personal page in Chromium, against the built binary. Its
// tests have the tag system.
package page
