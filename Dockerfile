# FROM cannot read a file, so the first RUN fails unless this tag matches .python-version.
FROM python:3.14-slim

WORKDIR /source
COPY .python-version requirements.txt ./
RUN python --version | grep -F "Python $(tr -d '[:space:]' < .python-version)." \
    && pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . && useradd --create-home --uid 10001 bnapp

USER 10001
WORKDIR /home/bnapp
# Few malloc arenas limit heap fragmentation across many visitors' threads.
ENV HOME=/home/bnapp MALLOC_ARENA_MAX=2 OPENBLAS_NUM_THREADS=1
EXPOSE 8501
HEALTHCHECK --interval=30s --timeout=5s --start-period=20s CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=4)"]
CMD ["bnapp", "--address", "0.0.0.0", "--port", "8501", "--no-browser"]
