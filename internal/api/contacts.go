package api

import "context"

func (s *Server) contactUsers(ctx context.Context, app string, mobiles, emails []string) ([]string, error) {
	return s.contacts.Users(ctx, app, mobiles, emails)
}
