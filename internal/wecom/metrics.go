package wecom

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// errorCounter counts failed calls by destination, class and errcode.
type errorCounter struct{ vec *prometheus.CounterVec }

func newErrorCounter(reg prometheus.Registerer) errorCounter {
	return errorCounter{promauto.With(reg).NewCounterVec(prometheus.CounterOpts{
		Name: "dibs_wecom_errors_total",
		Help: "Failed calls to WeCom. The code is WeCom's errcode, or 0 where it gave none.",
	}, []string{"destination", "class", "code"})}
}

// count passes err through.
func (c errorCounter) count(destination string, err error) error {
	if err != nil {
		c.vec.WithLabelValues(destination, ClassOf(err).String(), strconv.Itoa(CodeOf(err))).Inc()
	}
	return err
}
