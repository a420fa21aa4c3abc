from bnapp.ui.session import SESSION_KEY, Session


def get_session(app):
    """Return the session of an AppTest, creating it before the first run."""
    if SESSION_KEY not in app.session_state:
        app.session_state[SESSION_KEY] = Session()
    return app.session_state[SESSION_KEY]
