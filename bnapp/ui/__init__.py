"""The Streamlit interface: session, jobs, shared components and each page's views."""
