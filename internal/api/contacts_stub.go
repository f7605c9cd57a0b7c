package api

import (
	"context"
	"errors"
)

func (s *Server) contactUsers(context.Context, string, []string, []string) ([]string, error) {
	return nil, errors.New("mobiles and emails cannot be looked up")
}
