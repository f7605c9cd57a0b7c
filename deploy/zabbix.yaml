# A media type for Zabbix 6.0 and later. Import it under Media types; docs/alerts.md has the rest.
zabbix_export:
  version: '6.0'
  media_types:
    - name: dibs
      type: WEBHOOK
      description: |
        Sends problems to dibs, as cards in WeCom.

        1. Add the global macros {$DIBS.URL} (the nodes' API addresses, with commas between) and {$DIBS.TOKEN}.
           With {$ZABBIX.URL}, a card links to its problem.
        2. Give a user this media. "Send to" is the NAME of a section [alerts.NAME] that has format = "events".
        3. In a trigger action, send to that user in the operations, the recovery operations and the update operations.
      attempts: '30'
      attempt_interval: 10s
      parameters:
        - {name: dibs_url, value: '{$DIBS.URL}'}
        - {name: dibs_token, value: '{$DIBS.TOKEN}'}
        - {name: dibs_source, value: '{ALERT.SENDTO}'}
        - {name: zabbix_url, value: '{$ZABBIX.URL}'}
        - {name: subject, value: '{ALERT.SUBJECT}'}
        - {name: message, value: '{ALERT.MESSAGE}'}
        - {name: host, value: '{HOST.NAME}'}
        - {name: trigger_id, value: '{TRIGGER.ID}'}
        - {name: event_id, value: '{EVENT.ID}'}
        - {name: event_value, value: '{EVENT.VALUE}'}
        - {name: event_began, value: '{EVENT.DATE} {EVENT.TIME}'}
        - {name: severity, value: '{EVENT.NSEVERITY}'}
        - {name: is_update, value: '{EVENT.UPDATE.STATUS}'}
        - {name: is_acknowledged, value: '{EVENT.ACK.STATUS}'}
      message_templates:
        - event_source: TRIGGERS
          operation_mode: PROBLEM
          subject: '{EVENT.NAME}'
          message: |
            {EVENT.OPDATA}
            {TRIGGER.DESCRIPTION}
        # Zabbix calls the script only for what has a template. These two are never shown.
        - {event_source: TRIGGERS, operation_mode: RECOVERY, subject: '{EVENT.NAME}', message: recovered}
        - {event_source: TRIGGERS, operation_mode: UPDATE, subject: '{EVENT.NAME}', message: updated}
      script: |
        var SEVERITIES = ['unclassified', 'information', 'warning', 'average', 'high', 'disaster'];
        // Zabbix leaves a macro that it cannot resolve as it is, or writes *UNKNOWN*.
        var UNRESOLVED = /\{[$#][A-Z0-9_.]+(:[^}]*)?\}|\{[A-Z]+(\.[A-Z0-9]+)+(\.[^{}\s]+)?\}|\*UNKNOWN\*/g;

        var given = JSON.parse(value);
        Object.keys(given).forEach(function (name) {
            given[name] = given[name].replace(UNRESOLVED, '').trim();
        });

        function action() {
            if (given.is_update === '1') {
                return given.is_acknowledged === 'Yes' ? 'acknowledge' : null;
            }
            return given.event_value === '0' ? 'resolve' : 'trigger';
        }

        // Zabbix gives it on its server's clock, with no zone.
        function began() {
            var t = given.event_began.match(/\d+/g) || [];
            return t.length === 6 ? new Date(t[0], t[1] - 1, t[2], t[3], t[4], t[5]).toISOString() : undefined;
        }

        function at(address, path) {
            return address.trim().replace(/\/+$/, '') + path;
        }

        function eventBody() {
            var event = {routing_key: given.dibs_token, event_action: action()};
            if (given.event_id) {
                event.dedup_key = 'zabbix-' + given.event_id;
            }
            if (event.event_action === 'trigger') {
                event.payload = {
                    summary: given.subject || 'Zabbix',
                    source: given.host || 'Zabbix',
                    severity: SEVERITIES[given.severity] || SEVERITIES[0],
                    timestamp: began(),
                    custom_details: given.message
                };
                if (given.zabbix_url && given.trigger_id) {
                    event.client_url = at(given.zabbix_url, '/tr_events.php?triggerid=' + given.trigger_id + '&eventid=' + given.event_id);
                }
            }
            return JSON.stringify(event);
        }

        // post returns what went wrong, or nothing.
        function post(node) {
            try {
                var request = new HttpRequest();
                request.addHeader('Content-Type: application/json');
                var answer = request.post(at(node, '/v1/alerts/' + encodeURIComponent(given.dibs_source)), eventBody());
                return request.getStatus() === 202 ? '' : 'status ' + request.getStatus() + ': ' + answer;
            } catch (error) {
                return String(error);
            }
        }

        if (!action()) {
            return 'Nothing to send';
        }
        if (!given.dibs_url || !given.dibs_token || !given.dibs_source) {
            throw 'Set the global macros {$DIBS.URL} and {$DIBS.TOKEN}, and the media\'s "Send to"';
        }
        var nodes = given.dibs_url.split(','), failures = [];
        for (var i = 0; i < nodes.length; i++) {
            var failure = post(nodes[i]);
            if (!failure) {
                return 'OK';
            }
            failures.push(failure);
        }
        throw 'dibs did not take the event: ' + failures.join('; ');
